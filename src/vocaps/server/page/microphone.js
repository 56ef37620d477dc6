// The microphone as 16-bit chunks, at the browser's own rate: the server does the resampling.

const context = isSecureContext ? new AudioContext() : null;
context?.suspend();
// Fetched as the page loads, so that recording works after the server has gone.
const loaded = context?.audioWorklet.addModule(new URL("capture.js", import.meta.url));

export async function startMicrophone(onChunk) {
  // Voice processing flattens the very cues that the model listens for.
  const audio = { echoCancellation: false, noiseSuppression: false, autoGainControl: false };
  let stream;
  try {
    stream = await navigator.mediaDevices.getUserMedia({ audio });
  } catch (error) {
    throw new Error(`no microphone: ${isSecureContext ? error.message : "it needs HTTPS or localhost"}`);
  }
  await loaded;
  context.resume();
  const capture = new AudioWorkletNode(context, "capture", { numberOfOutputs: 0, channelCount: 1, channelCountMode: "explicit" });
  capture.port.onmessage = ({ data }) => onChunk(data);
  const source = context.createMediaStreamSource(stream);
  source.connect(capture);
  const stop = () => {
    capture.port.onmessage = null;
    capture.port.postMessage("stop");
    for (const track of stream.getTracks()) track.stop();
    source.disconnect();
    context.suspend();
  };
  return { rate: context.sampleRate, stop };
}

/** A chunk's peak, in dB below full scale. */
export function level(chunk) {
  return 20 * Math.log10(chunk.reduce((peak, sample) => Math.max(peak, Math.abs(sample)), 1) / 32768);
}

export function wavFile(chunks, rate, name) {
  const bytes = chunks.reduce((sum, chunk) => sum + chunk.byteLength, 0);
  const [u32, u16] = [(...values) => Uint32Array.from(values), (...values) => Uint16Array.from(values)];
  const header = ["RIFF", u32(36 + bytes), "WAVEfmt ", u32(16), u16(1, 1), u32(rate, 2 * rate), u16(2, 16), "data", u32(bytes)];
  return new File([...header, ...chunks], name, { type: "audio/wav" });
}
