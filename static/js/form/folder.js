// Turns a chosen folder into one tar. A browser would post each file on its own, ignored ones
// included, and the server would not learn their paths.
import { post } from "./dom.js";

const BLOCK = 512;
const MAX_GIT_BYTES = 32 * 2 ** 20;
const MAX_GIT_FILES = 10000;
const encode = (text) => new TextEncoder().encode(text);
const padding = (size) => new Uint8Array((BLOCK - (size % BLOCK)) % BLOCK);

function header(type, size, mode) {
  const block = new Uint8Array(BLOCK);
  const octal = (value, digits) => value.toString(8).padStart(digits, "0");
  const put = (offset, text) => block.set(encode(text), offset);
  put(0, "file");
  put(100, octal(mode, 7));
  put(124, octal(size, 11));
  put(148, " ".repeat(8));
  put(156, type);
  put(257, "ustar  ");
  put(148, `${octal(block.reduce((sum, byte) => sum + byte, 0), 6)}\0`);
  return block;
}

// Each name goes in a GNU long-name record, which has no limit on length.
async function entry(file) {
  const name = encode(`${file.webkitRelativePath}\0`);
  const mode = (await file.slice(0, 2).text()) === "#!" ? 0o755 : 0o644;
  const named = [header("L", name.length, 0o644), name, padding(name.length)];
  return [...named, header("0", file.size, mode), file, padding(file.size)];
}

// The server reads the ignore files, and says which paths are left.
async function selectFiles(files, url) {
  const rules = [];
  const exclude = files.get(".git/info/exclude");
  if (exclude) rules.push(["", await exclude.text()]);
  for (const [path, file] of files) {
    if (file.name !== ".gitignore") continue;
    rules.push([path.split("/").slice(0, -1).join("/"), await file.text()]);
  }
  const sizes = [...files].map(([path, { size }]) => [path, size]);
  const response = await post(url, JSON.stringify({ rules, files: sizes }));
  const { paths, note, error } = await response.json();
  if (error) throw new Error(error);
  return { kept: paths.map((path) => files.get(path)), note };
}

// From these the portal reads the commit and what is uncommitted. It keeps none of them.
function gitFiles(files) {
  const named = (pattern) => [...files].filter(([path]) => pattern.test(path)).map(([, it]) => it);
  const objects = named(/^\.git\/objects\//);
  const size = objects.reduce((sum, file) => sum + file.size, 0);
  const isSmall = size <= MAX_GIT_BYTES && objects.length <= MAX_GIT_FILES;
  return [...named(/^\.git\/(HEAD$|packed-refs$|refs\/heads\/)/), ...(isSmall ? objects : [])];
}

export async function pack(chosen, siftUrl) {
  const below = (file) => file.webkitRelativePath.split("/").slice(1).join("/");
  const files = new Map(chosen.map((file) => [below(file), file]));
  const { kept, note } = await selectFiles(files, siftUrl);
  const parts = [];
  for (const file of [...kept, ...gitFiles(files)]) parts.push(...(await entry(file)));
  const top = kept[0].webkitRelativePath.split("/")[0];
  const tar = new File([...parts, new Uint8Array(2 * BLOCK)], `${top}.tar`);
  return { tar, kept, note: `Packed ${kept.length} of its ${chosen.length} files. ${note}`.trim() };
}
