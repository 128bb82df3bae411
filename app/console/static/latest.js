// Requests that follow typing: only the latest counts.

/** A function that gives a new signal, and aborts the one that it gave before. `signal` aborts them all. */
export function latestWithin(signal) {
  let latest = new AbortController();
  return () => {
    latest.abort();
    latest = new AbortController();
    return AbortSignal.any([signal, latest.signal]);
  };
}

/** Resolves after a while, and rejects if the signal has aborted by then. */
export const pause = (milliseconds, signal) =>
  new Promise((resolve) => setTimeout(resolve, milliseconds)).then(() => signal.throwIfAborted());
