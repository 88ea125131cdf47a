// A vitest reporter that only adds the canary to each project's setup files. The command line cannot add one.
"use strict";

// Outside node_modules, so that vitest resolves its imports, and runs it again for each test file.
const SETUP_FILE = "/proofbox/tools/node/vitest-canary.mjs";

module.exports = class CanaryReporter {
  /** @param {any} vitest */
  onInit(vitest) {
    for (const project of vitest.projects || []) {
      const { config } = project;
      // A browser cannot write the canary's file.
      if (config.browser && config.browser.enabled) continue;
      config.setupFiles.push(SETUP_FILE);
      // Environments like jsdom load only the files that Vite may serve.
      (project.vite || project.server).config.server.fs.allow.push(SETUP_FILE);
    }
  }
};
