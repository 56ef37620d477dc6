// Finding the recordings and transcripts among files that were picked or dropped. Each is { name, file, inFolder }.
import { compareText, withoutSuffix } from "../viewer/format.js";

const TRANSCRIPT_SUFFIXES = [".srt", ".vtt", ".json", ".tsv", ".csv"];
const LITTER = /(^|\/)(\.|(__MACOSX|\$RECYCLE\.BIN|@eaDir)\/)/;

const suffix = ({ name }) => name.slice(withoutSuffix(name).length).toLowerCase();

export const isTranscript = (found) => TRANSCRIPT_SUFFIXES.includes(suffix(found));

export function picked(files) {
  return [...files].map((file) => ({ name: file.webkitRelativePath || file.name, file, inFolder: Boolean(file.webkitRelativePath) }));
}

/** It must be called during the drop event, after which the browser empties `transfer`. */
export async function dropped(transfer) {
  const items = [...transfer.items].filter(({ kind }) => kind === "file").map((item) => [item.webkitGetAsEntry(), item.getAsFile()]);
  const found = items.map(([entry, file]) => (entry?.isDirectory ? walk(entry) : picked([file])));
  return (await Promise.all(found)).flat();
}

async function walk(entry) {
  if (entry.isFile) return [{ name: entry.fullPath.slice(1), file: await new Promise((...ends) => entry.file(...ends)), inFolder: true }];
  const [reader, found] = [entry.createReader(), []];
  // Entries come a hundred at a time.
  for (let entries; (entries = await new Promise((...ends) => reader.readEntries(...ends))).length; ) {
    for (const inner of entries) if (!LITTER.test(inner.name)) found.push(...(await walk(inner)));
  }
  return found;
}

/**
 * The recordings in order of name, each with its `transcript` if it has one, and the files that were left out.
 * A file that was given by itself is tried whatever its suffix; in a folder, only those with `mediaSuffixes` are.
 */
export function sortOut(found, mediaSuffixes) {
  const visible = found.filter(({ name, inFolder }) => !inFolder || !LITTER.test(name)).sort((a, b) => compareText(a.name, b.name));
  const recordings = visible.filter((one) => (one.inFolder ? mediaSuffixes.includes(suffix(one)) : !isTranscript(one)));
  // Whisper writes a transcript in several formats at once. The earliest of TRANSCRIPT_SUFFIXES wins.
  const texts = TRANSCRIPT_SUFFIXES.toReversed().flatMap((wanted) => visible.filter((one) => suffix(one) === wanted));
  const byStem = new Map(texts.map((one) => [withoutSuffix(one.name), one]));
  const onlyPair = recordings.length === 1 && texts.length === 1 && !texts[0].inFolder;
  const used = new Set(recordings);
  for (const recording of recordings) {
    const text = onlyPair ? texts[0] : (byStem.get(withoutSuffix(recording.name)) ?? byStem.get(recording.name));
    recording.transcript = text?.file;
    used.add(text);
  }
  return { recordings, skipped: visible.filter((one) => !used.has(one)) };
}
