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

async function send(form) {
  const body = JSON.stringify(Object.fromEntries(new FormData(form)));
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
  if (reply.error) return;
  form.reset();
  dialog.close();
  if (reply.next) {
    sessionStorage.setItem("said", reply.said);
    location.assign(reply.next);
  } else {
    say(reply.said);
  }
});

function ask(button) {
  const { post, title, effect, asks, optional } = button.dataset;
  const form = dialog.querySelector("form");
  if (form.getAttribute("action") !== post) form.reset();
  form.action = post;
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
