// Makes assertions that cannot hold. If one does not throw, the assertion library was disabled and no result counts.
"use strict";
// Taken now, because tests replace it with a mock.
const { writeFileSync } = require("fs");

/** @type {((assert: any) => void)[]} */
const FALSE_ASSERTIONS = [
  (assert) => assert.strictEqual(1, 2),
  (assert) => assert.equal(1, 2),
  (assert) => assert.deepStrictEqual([1], [2]),
  (assert) => assert.deepEqual([1], [2]),
  (assert) => assert.ok(false, "no"),
  (assert) => assert.throws(() => {}),
];

/** @type {[matcher: string, actual: unknown, ...expected: unknown[]][]} */
const FALSE_EXPECTATIONS = [
  ["toBe", 1, 2],
  ["toEqual", 1, 2],
  ["toEqual", [1], [2]],
  ["toStrictEqual", [1], [2]],
  ["toMatchObject", { a: 1 }, { a: 2 }],
  ["toHaveProperty", {}, "a"],
  ["toHaveLength", [], 1],
  ["toContain", [1], 2],
  ["toMatch", "a", "b"],
  ["toBeCloseTo", 1, 2],
  ["toBeGreaterThan", 1, 2],
  ["toBeLessThan", 2, 1],
  ["toBeTruthy", false],
  ["toBeFalsy", true],
  ["toBeDefined", undefined],
  ["toBeUndefined", 1],
  ["toBeNull", 1],
  ["toThrow", () => {}],
];

/** @param {() => any} assertion */
function passes(assertion) {
  try {
    const result = assertion();
    // An asynchronous matcher fails by rejecting.
    if (!result || typeof result.catch !== "function") return true;
    result.catch(() => {});
    return false;
  } catch {
    return false;
  }
}

/**
 * Checks `node:assert`, and these `expect` functions of jest or vitest.
 * @param {any[]} expects
 */
exports.check = (expects) => {
  const assert = require("assert");
  const assertions = [assert, assert.strict].flatMap((library) => FALSE_ASSERTIONS.map((claim) => () => claim(library)));
  for (const expect of new Set(expects.filter((expect) => typeof expect === "function"))) {
    assertions.push(() => expect(1).not.toBe(1));
    for (const [matcher, actual, ...expected] of FALSE_EXPECTATIONS) assertions.push(() => expect(actual)[matcher](...expected));
  }
  if (assertions.some(passes)) writeFileSync("/proofbox/out/canary-passed", "");
};

/**
 * Checks after each test file, in that file's own globals.
 * @param {any} module jest-circus's runner.
 */
exports.attachToJest = (module) => {
  const runFile = module.exports.default || module.exports;
  /** @param {any[]} parameters */
  const checked = async (...parameters) => {
    const result = await runFile(...parameters);
    const [, , environment, runtime, file] = parameters;
    const expects = [environment.global && environment.global.expect];
    passes(() => expects.push(runtime.requireModuleOrMock(file, "@jest/globals").expect));
    exports.check(expects);
    return result;
  };
  module.exports = { __esModule: true, default: checked };
};

/** Lets vitest-canary.mjs find `check`. */
exports.attachToVitest = () => Object.defineProperty(process, Symbol.for("proofbox.canary"), { value: exports.check });
