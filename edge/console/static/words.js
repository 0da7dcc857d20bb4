// The console's words. English is the key, and words/LANGUAGE.json holds each translation.

export const pageSettings = await (await fetch("/page-settings")).json();
export const languages = ["en", ...pageSettings.languages];
const wanted = [localStorage.language, ...navigator.languages].map((tag) => tag?.split("-")[0]);
export const language = wanted.find((tag) => languages.includes(tag)) ?? "en";
document.documentElement.lang = language;

const { page = {}, grader = {} } = language === "en" ? {} : await (await fetch(`/static/words/${language}.json`)).json();
const known = new Map(Object.entries({ ...grader, ...page }));
const filled = (text, values) => text.replace(/\{(\w+)\}/g, (_, name) => values[name]);

// For the page's own words, and for a label that may have a translation, such as a grade.
export const t = (text, values) => (values ? filled(known.get(text) ?? text, values) : known.get(text) ?? text);

const patterns = Object.keys(grader).filter((text) => /\{\w+\}/.test(text)).sort((a, b) => b.length - a.length)
  .map((text) => [text, new RegExp(`^${text.replace(/[.*+?^$()|[\]\\]/g, "\\$&").replace(/\{(\w+)\}/g, "(?<$1>.+?)")}$`)]);

function sentence(text) {
  if (known.has(text)) return known.get(text);
  const [key, pattern] = patterns.find(([, one]) => one.test(text)) ?? [];
  if (!key) return text;
  return t(key, Object.fromEntries(Object.entries(pattern.exec(text).groups).map(([name, value]) => [name, t(value)])));
}

// For what the grader says. A sentence without a translation stays in English.
export const said = (text) => text.split(/(?<=\.) (?=[A-Z])/).map(sentence).join(" ");

export function chooseLanguage(tag) {
  localStorage.language = tag;
  location.reload();
}

export const number = (value, digits = 0) => value.toLocaleString(language, { maximumFractionDigits: digits });
export const percent = (share, digits = 0) => `${number(share * 100, digits)}%`;
export const when = (utc) => new Date(utc).toLocaleString(language, { dateStyle: "medium", timeStyle: "short" });
export const lotTitle = (lot) => [t("Lot {id}", lot), lot.name, lot.grower].filter(Boolean).join(" · ");
export const outletTitle = (part) => (part.class ? t("Class {class}", part) : t(part.outlet));
