// The API reference, drawn from openapi.json. Each route can be tried from here.

import { get, key, send } from "../api.js";
import { form, h, note } from "../dom.js";
import { Region } from "../region.js";
import { Schemas, prose } from "../schemas.js";

export async function referencePage() {
  const document = await get("/openapi.json");
  const schemas = new Schemas(document.components.schemas);
  const routes = Object.entries(document.paths).flatMap(([path, methods]) =>
    Object.entries(methods).map(([method, route]) => ({ ...route, path, method: method.toUpperCase() })));
  const subjects = [...new Set(routes.map((route) => route.tags[0]))];
  return h("div", { class: "reference" },
    h("div", { class: "intro" },
      h("h1", {}, "API reference"),
      note(`Vicino ${document.info.version}. `,
        prose("Ids travel in the query or the body, and keys as `Authorization: Bearer KEY`. "),
        h("a", { href: "openapi.json" }, "openapi.json"), " has the same for programs."),
      h("input", {
        type: "password", autocomplete: "off", placeholder: "API key, where keys are set", "aria-label": "API key",
        value: key.get(), oninput: ({ target }) => key.set(target.value.trim()),
      })),
    subjects.map((subject) => [
      h("h2", {}, subject),
      routes.filter((route) => route.tags[0] === subject).map((route) => operation(route, schemas, document.components.securitySchemes)),
    ]));
}

function operation(route, schemas, keys) {
  const body = route.requestBody?.content["application/json"].schema;
  const parameters = (route.parameters ?? []).toSorted((a, b) => b.required - a.required);
  const outcome = new Region({ role: "status" });
  const submit = ({ $body, ...values }) => outcome.show(async () => {
    const given = parameters.filter(({ name }) => values[name])
      .map(({ name, schema }) => [name, schema.type === "array" ? values[name].split("\n").filter(Boolean) : values[name]]);
    const response = await send(route.method, route.path, Object.fromEntries(given), $body);
    const isJson = response.headers.get("content-type")?.includes("json");
    const text = isJson ? JSON.stringify(await response.json(), null, 2) : await response.text();
    return [note(`${response.status} from ${route.method} ${response.url}`), h("pre", { tabindex: "0" }, text)];
  });
  return h("details", { class: "panel route" },
    h("summary", {},
      h("b", { class: route.method.toLowerCase() }, route.method),
      h("code", {}, route.path),
      h("span", {}, prose(route.description ?? ""))),
    note(prose(keys[Object.keys(route.security?.[0] ?? {})[0]]?.description ?? "It needs no key.")),
    form({}, submit,
      parameters.length && [h("h3", {}, "Query"), parameters.map((parameter) => field(parameter, schemas))],
      body && [
        h("h3", {}, "Body"),
        schemas.outline(body),
        h("textarea", { name: "$body", rows: 5, spellcheck: "false", "aria-label": "Body" },
          JSON.stringify(schemas.example(body), null, 2)),
      ],
      h("button", { class: "primary" }, "Send to this server")),
    outcome.element,
    h("h3", {}, "Answers"),
    Object.entries(route.responses).map(([status, { description, content }]) =>
      h("details", { open: status < 300 }, h("summary", {}, `${status} `, prose(description)),
        schemas.outline(content?.["application/json"]?.schema ?? {}))));
}

function field({ name, required, schema }, schemas) {
  const input = schema.type === "array"
    ? h("textarea", { name, required, rows: 1, placeholder: "One per line" })
    : h("input", { name, required });
  return h("label", { class: "parameter" }, h("div", {}, schemas.entry(name, schema, required)), input);
}
