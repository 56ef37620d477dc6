// A live session: the microphone's chunks go to the server, and its answers to one recording of the viewer.
import { trackKey } from "../viewer/format.js";
import { currentToken } from "./token.js";

function summarise(segments) {
  const tracks = new Map();
  for (const { channel, speaker, start, end, emotion } of segments) {
    const key = trackKey({ channel, speaker });
    if (!tracks.has(key)) tracks.set(key, { channel, speaker, speech: 0, seconds: Object.create(null) });
    const track = tracks.get(key);
    track.speech += end - start;
    track.seconds[emotion] = (track.seconds[emotion] ?? 0) + end - start;
  }
  return [...tracks.values()];
}

/** Gives a function that sends a chunk, or "end". `onClose` is called once nothing more will come. */
export function openSession(viewer, recording, query, onClose) {
  const address = new URL("/v1/stream", location.origin.replace("http", "ws"));
  address.search = new URLSearchParams({ ...query, name: recording.file, token: currentToken() });
  const socket = new WebSocket(address);
  const segments = [];
  let error = "cannot reach the server: the connection was lost";
  const update = (changes) => viewer.update(recording, changes);
  update({ segments, summary: [], duration: 0, now: { emotion: null } });

  socket.onmessage = ({ data }) => {
    const { type, ...message } = JSON.parse(data);
    const duration = Math.max(recording.duration, message.end ?? 0);
    if (type === "update") update({ now: message, duration });
    if (type === "segment") {
      segments.push(message);
      update({ duration, summary: summarise(segments), curve: message.arousal == null ? null : segments });
    }
    if (type === "done") update(message);
    if (type === "done" || type === "error") error = message.error;
  };
  socket.onclose = () => {
    // Without a single answer there is no result, which is not the same as no speech.
    update({ now: null, status: null, error, ...(error && !segments.length && { segments: undefined, summary: undefined }) });
    onClose();
  };
  const opened = new Promise((resolve) => (socket.onopen = resolve));
  return (data) => opened.then(() => socket.readyState === WebSocket.OPEN && socket.send(data));
}
