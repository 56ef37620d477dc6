// Runs on the audio thread, and posts a chunk ten times a second.
class Capture extends AudioWorkletProcessor {
  chunk = new Int16Array(Math.round(sampleRate / 10));
  filled = 0;
  running = true;

  constructor() {
    super();
    this.port.onmessage = () => (this.running = false);
  }

  process([[samples]]) {
    for (const sample of samples ?? []) {
      this.chunk[this.filled++] = Math.round(32767 * Math.max(-1, Math.min(1, sample)));
      if (this.filled === this.chunk.length) {
        this.port.postMessage(this.chunk);
        this.filled = 0;
      }
    }
    return this.running;
  }
}

registerProcessor("capture", Capture);
