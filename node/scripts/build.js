// Builds dist/: the Rust library, the JavaScript and its types. Needs Rust, and nothing installed by npm.
//
// TOOLCUE_PROFILE=dev builds the library with that Cargo profile in place of release.
// TOOLCUE_LIBRARY=path takes a library that is built already.

import { spawnSync } from "node:child_process";
import { copyFileSync, mkdirSync, readFileSync, rmSync } from "node:fs";
import { join, resolve } from "node:path";
import { fileURLToPath } from "node:url";

const folder = fileURLToPath(new URL("..", import.meta.url));
const dist = join(folder, "dist");

/** Returns what the command printed, since `npm pack` prints the tarball's name on the same stream. */
function run(command, ...args) {
  const options = {
    cwd: folder,
    stdio: ["ignore", "pipe", "inherit"],
    encoding: "utf8",
    maxBuffer: Infinity,
  };
  // On Windows npm is a batch file, which only a shell can start.
  const shell = command === "npm" && process.platform === "win32";
  const { error, status, stdout } = spawnSync(command, args, { ...options, shell });
  if (status !== 0) {
    const missing = error?.code === "ENOENT" ? `${command} is not installed` : error?.message;
    console.error(`toolcue cannot be built: ${missing ?? `${command} failed`}. It needs Rust 1.95 or later.`);
    console.error(command === "npm" ? stdout : "");
    process.exit(1);
  }
  return stdout;
}

function buildLibrary() {
  const profile = process.env.TOOLCUE_PROFILE || "release";
  const flags = ["--locked", "--package=toolcue-node", "--message-format=json-render-diagnostics"];
  const messages = run("cargo", "build", `--profile=${profile}`, ...flags)
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line));
  const { filenames } = messages.findLast((message) => message.target?.name === "toolcue_node");
  return filenames.find((name) => /\.(so|dylib|dll)$/.test(name));
}

const library = process.env.TOOLCUE_LIBRARY ? resolve(process.env.TOOLCUE_LIBRARY) : buildLibrary();
rmSync(dist, { recursive: true, force: true });
mkdirSync(dist);
copyFileSync(library, join(dist, `toolcue.${process.platform}-${process.arch}.node`));
for (const licence of ["LICENSE-APACHE", "LICENSE-MIT"]) {
  copyFileSync(join(folder, "..", licence), join(dist, licence));
}

// npm takes the installed compiler if there is one, and otherwise fetches it.
const { devDependencies } = JSON.parse(readFileSync(join(folder, "package.json"), "utf8"));
const compiler = `--package=typescript@${devDependencies.typescript}`;
run("npm", "exec", "--yes", compiler, "--", "tsc", "--noCheck", "--types", "null");
