// Numbers and names as people read them.

const twoDigits = (number) => String(number).padStart(2, "0");

/** m:ss, or h:mm:ss. */
export function clock(seconds) {
  const [minutes, rest] = [Math.floor(seconds / 60), twoDigits(Math.floor(seconds % 60))];
  return minutes < 60 ? `${minutes}:${rest}` : `${Math.floor(minutes / 60)}:${twoDigits(minutes % 60)}:${rest}`;
}

export function length(seconds) {
  const whole = Math.round(seconds);
  if (whole < 60) return `${whole < 10 ? seconds.toFixed(1) : whole} s`;
  if (whole < 600) return `${Math.floor(whole / 60)} min ${twoDigits(whole % 60)} s`;
  const minutes = Math.round(whole / 60);
  return minutes < 60 ? `${minutes} min` : `${Math.floor(minutes / 60)} h ${twoDigits(minutes % 60)} min`;
}

/** A result's ratings in words, or "" if it has none. */
export const ratings = (result) =>
  ["arousal", "valence", "dominance"].filter((name) => result?.[name] != null).map((name) => `${name} ${result[name].toFixed(2)}`).join(" · ");

export const percent = (share) => (share > 0 && share < 0.005 ? "<1%" : `${Math.round(100 * share)}%`);

export const count = (number, noun) => `${number} ${noun}${number === 1 ? "" : "s"}`;

/** The same for every result of one channel and speaker. */
export const trackKey = ({ channel, speaker }) => JSON.stringify([channel ?? null, speaker ?? null]);

export function trackName({ channel, speaker }) {
  if (speaker == null) return channel == null ? "Speech" : `Channel ${channel}`;
  return (/^\d+$/.test(speaker) ? `Speaker ${speaker}` : speaker) + (channel == null ? "" : ` (ch. ${channel})`);
}

export const compareText = new Intl.Collator(undefined, { numeric: true }).compare;

export const withoutSuffix = (name) => name.replace(/\.[^./]+$/, "");
