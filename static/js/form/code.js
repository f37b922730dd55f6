// Uploads code as soon as it is chosen, and stops a form whose code is not what was meant.
import { NotSent, byId, changed, enqueue, form, pageOf, post, replaceFrom } from "./dom.js";
import { pack } from "./folder.js";

const COMPARED_BYTES = 2 ** 20;
const ARCHIVE = /\.(zip|tar(\.\w+)?|t[gbx]z2?)$/i;

let uploaded = new Map(); // by file, its checksum when it was uploaded
let problem = ""; // why the uploaded code is not what was last chosen

function showProblem(text) {
  problem = text;
  if (!byId("uploaded")) return;
  form.querySelector("[data-errors=files]").textContent = text;
  byId("keep-uploaded").hidden = !(text && form.elements.upload?.checked);
}

// Chromium refuses to read a file that has changed, and Firefox reads the new bytes.
async function checksum(file) {
  try {
    const part = file.size > COMPARED_BYTES ? file.slice(0, COMPARED_BYTES) : file;
    return new Uint8Array(await part.arrayBuffer()).reduce((sum, it) => (sum * 31 + it) | 0, 1);
  } catch {
    return null;
  }
}

async function upload(chosen, siftUrl) {
  const note = byId("folder-note");
  showProblem("");
  note.textContent = siftUrl ? "Reading the folder…" : "Uploading…";
  try {
    const folder = siftUrl && (await pack(chosen, siftUrl));
    const sums = [];
    for (const file of folder ? folder.kept : chosen) sums.push([file, await checksum(file)]);
    const body = new FormData();
    for (const file of folder ? [folder.tar] : chosen) body.append("files", file);
    if (form.elements.upload?.checked) body.set("upload", form.elements.upload.value);
    const page = await pageOf(await post(form.dataset.partUrl, body));
    const { refusal } = page.getElementById("uploaded").dataset;
    if (refusal) throw new Error(refusal);
    const isMerged = body.has("upload") && !folder && !ARCHIVE.test(chosen[0].name);
    const stays = ([file]) => isMerged && !chosen.some(({ name }) => name === file.name);
    uploaded = new Map([...[...uploaded].filter(stays), ...sums]);
    replaceFrom(page, "uploaded");
    note.textContent = folder ? folder.note : "";
    changed();
  } catch (error) {
    note.textContent = "";
    showProblem(error instanceof NotSent ? "It was not uploaded. Choose it again." : error.message);
  }
}

async function findChanges() {
  const names = [];
  for (const [file, sum] of uploaded) {
    if ((await checksum(file)) !== sum) names.push(file.webkitRelativePath || file.name);
  }
  if (!names.length) return "";
  const more = names.length > 3 ? ` and ${names.length - 3} more` : "";
  return `Changed since the upload: ${names.slice(0, 3).join(", ")}${more}. Choose the code again.`;
}

export async function isCodeReady() {
  if (!byId("uploaded") || form.elements.source.value !== "upload") return true;
  if (!problem && form.elements.upload?.checked) problem = await findChanges();
  if (!problem) return true;
  showProblem(problem);
  form.querySelector("[data-errors=files]").scrollIntoView({ block: "center" });
  return false;
}

form.addEventListener("change", ({ target }) => {
  if (!target.matches("#folder, [name=files]")) return;
  const chosen = [...target.files];
  target.value = ""; // so that the same can be chosen again
  if (chosen.length) enqueue(() => upload(chosen, target.dataset.sift));
  else if (target.id === "folder") showProblem("That folder has no files.");
});

form.addEventListener("click", ({ target }) => {
  if (!target.closest("#keep-uploaded button")) return;
  uploaded.clear();
  showProblem("");
});
