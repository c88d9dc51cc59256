// Sends forms in the background, so that a refusal leaves what was typed where it is.
"use strict";

const dialog = document.getElementById("confirm");
const said = document.getElementById("said");

let fading;
function say(words) {
  said.textContent = words;
  clearTimeout(fading);
  // More than a line is a warning, and stays until it is dismissed.
  if (!words.includes("\n")) fading = setTimeout(() => said.replaceChildren(), 8000);
}

// An answer is for the question that stood there when its first letter was typed.
function tieToQuestion(form) {
  const asked = form.closest("[data-asked]")?.dataset.asked;
  if (asked) form.seen = asked;
}

document.addEventListener("input", ({ target }) => {
  if (!target.form?.matches(".answer")) return;
  if (!target.value) target.form.seen = undefined;
  else if (!target.form.seen) tieToQuestion(target.form);
});

async function send(form) {
  const body = JSON.stringify({ ...Object.fromEntries(new FormData(form)), seen: form.seen });
  try {
    const headers = { "Content-Type": "application/json" };
    const response = await fetch(form.action, { method: "POST", headers, body });
    const isJson = response.headers.get("Content-Type") === "application/json";
    return isJson ? await response.json() : { error: await response.text() };
  } catch {
    return { error: "The dashboard does not answer. Check that `radar web` is running." };
  }
}

document.addEventListener("submit", async (event) => {
  const form = event.target;
  if (form.method !== "post") return;
  event.preventDefault();
  if (form.ariaBusy) return;
  form.ariaBusy = "true";
  const reply = await send(form);
  form.ariaBusy = null;
  form.querySelector(".error").textContent = reply.error ?? "";
  // The refusal has pointed to the new question, and the draft may be sent to that one.
  if (reply.error) return tieToQuestion(form);
  form.reset();
  form.seen = undefined;
  dialog.close();
  if (reply.next) {
    sessionStorage.setItem("said", reply.said);
    location.assign(reply.next);
  } else {
    say(reply.said);
  }
});

function ask(button) {
  const { post, title, effect, asks, optional, seen } = button.dataset;
  const form = dialog.querySelector("form");
  if (form.getAttribute("action") !== post) form.reset();
  form.action = post;
  form.seen = seen;
  form.querySelector("h2").textContent = title;
  form.querySelector(".primary").textContent = title;
  form.querySelector(".effect").textContent = effect;
  form.querySelector(".error").textContent = "";
  form.querySelector("label").hidden = !asks;
  form.querySelector("label span").textContent = optional === "" ? `${asks} (optional)` : asks;
  form.elements.text.required = Boolean(asks) && optional === undefined;
  dialog.showModal();
}

document.addEventListener("click", ({ target }) => {
  if (target.matches("[data-post]")) ask(target);
  if (target.matches(".back")) dialog.close();
  if (target === said) say("");
});

document.addEventListener("keydown", (event) => {
  const { key, target, ctrlKey, metaKey } = event;
  if (key === "Enter" && (ctrlKey || metaKey)) target.form?.requestSubmit();
  if (key === "Escape") say("");
  if (key === "/" && !target.matches("input, textarea, select")) {
    event.preventDefault();
    document.querySelector("#search input").focus();
  }
});

say(sessionStorage.getItem("said") ?? "");
sessionStorage.removeItem("said");
