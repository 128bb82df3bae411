// A request as code to copy. Users' text in it is quoted so that it stays text when the code runs.

// What JSON leaves bare, though a terminal, an editor or an enclosing <script> would act on it.
const UNSAFE = /[\u007f-\u009f\u2028-\u202e\u2066-\u2069]|<(?=[/!])/g;

const escaped = (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`;
const json = (value) => JSON.stringify(value, null, 2).replace(UNSAFE, escaped);
const shellWord = (text) => (/^[\w:/.-]+$/.test(text) ? text : `'${text.replaceAll("'", `'\\''`)}'`);
const indented = (text) => text.replaceAll("\n", "\n  ");

/** The key itself never appears: `withKey` adds the name of a variable that holds one. */
export function curlSnippet(url, record, withKey) {
  return [
    `curl ${shellWord(url.href)}`,
    withKey && `-H "Authorization: Bearer $BOOSTD_API_KEY"`,
    `-H 'Content-Type: application/json'`,
    `-d ${shellWord(`{"X": ${indented(json(record))}}`)}`,
  ]
    .filter(Boolean)
    .join(" \\\n  ");
}

export function fetchSnippet(url, record, withKey) {
  // In an object literal, this one key would set the prototype instead of a field.
  const literal = json(record).replace(/^ {2}"__proto__":/m, '  ["__proto__"]:');
  const authorization = withKey ? "\n    Authorization: `Bearer ${PREDICT_KEY}`," : "";
  return `const url =
  ${json(url.href)};
const X = ${literal};
const response = await fetch(url, {
  method: "POST",
  headers: {
    "Content-Type": "application/json",${authorization}
  },
  body: JSON.stringify({ X }),
});
const answer = await response.json();`;
}
