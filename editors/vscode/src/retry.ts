// Asking for a snapshot until it comes. Without one, a chat's patches cannot be applied, and its panel stands still.

const [FIRST_DELAY_MS, LONGEST_DELAY_MS] = [250, 10_000];

/** Runs `work` until it succeeds or is no longer wanted, with longer and longer waits. Only one failure is reported. */
export async function retry(work: () => Promise<void>, isWanted: () => boolean, report: (error: Error) => unknown) {
  for (let delay = FIRST_DELAY_MS; isWanted(); delay = Math.min(2 * delay, LONGEST_DELAY_MS)) {
    try {
      return await work();
    } catch (error) {
      if (delay === FIRST_DELAY_MS && isWanted()) report(error as Error);
    }
    await new Promise((resolve) => setTimeout(resolve, delay));
  }
}
