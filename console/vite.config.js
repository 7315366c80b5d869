import { defineConfig } from "vite";

export default defineConfig({
  base: "./",
  logLevel: "warn",
  build: {
    outDir: "../dist/console",
    emptyOutDir: true,
    modulePreload: false,
    reportCompressedSize: false,
    // The notices of Preact and uPlot, which the bundle holds.
    license: { fileName: "LICENSES.md" },
    // src/operator/console-files.ts serves exactly these names.
    rolldownOptions: { output: { entryFileNames: "console.js", assetFileNames: "console[extname]" } },
  },
});
