import fc from "fast-check";

/** How many cases a property tries. TEST_SCALE multiplies them. */
export const cases = (usual) => usual * Number(process.env.TEST_SCALE ?? 1);

// Property tests explore the same cases on every run. TEST_SEED picks others.
fc.configureGlobal({ seed: Number(process.env.TEST_SEED ?? 1), numRuns: cases(100) });
