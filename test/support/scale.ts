/** Set by `npm run test:full`. Otherwise the longest tests are shortened or left out, so that CI stays quick. */
export const IS_FULL = process.env.FULL === "1";
