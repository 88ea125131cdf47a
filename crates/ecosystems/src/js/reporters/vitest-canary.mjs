// The last of vitest's setup files. Runs the canary after each test file.
// @ts-expect-error This is the project's vitest.
import { afterAll, expect } from "vitest";

const scope = /** @type {any} */ (globalThis);

afterAll(() => {
  // The hook has loaded the canary outside vitest's module graph, where no mock applies.
  const check = /** @type {any} */ (process)[Symbol.for("proofbox.canary")];
  if (check) check([expect, scope.expect]);
});
