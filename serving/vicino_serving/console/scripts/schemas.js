// JSON schemas in words.

import { h, note } from "./dom.js";

const BOUNDS = { minimum: "from", maximum: "up to", maxItems: "at most", default: "default" };

/** Descriptions mark code with backticks. */
export function prose(text) {
  return text.split("`").map((part, index) => (index % 2 ? h("code", {}, part) : part));
}

export class Schemas {
  constructor(named) {
    this.named = named;
  }

  #resolved(schema) {
    return schema.$ref ? this.named[schema.$ref.split("/").at(-1)] : schema;
  }

  /** The object that a schema is, or is a list of, if there is one. */
  #object(given) {
    const schema = this.#resolved(given);
    if (schema.properties) return schema;
    return (schema.anyOf ?? [schema.items].filter(Boolean)).map((one) => this.#object(one)).find(Boolean);
  }

  #type(given) {
    const schema = this.#resolved(given);
    if (schema.anyOf) return schema.anyOf.map((one) => this.#type(one)).join(" or ");
    if (schema.enum) return schema.enum.join(" | ");
    return schema.items ? `list of ${this.#type(schema.items)}` : [schema.type ?? "anything"].flat().join(" or ");
  }

  /** A field's name, its type with its bounds, and its description. */
  entry(name, schema, required) {
    const bounds = Object.entries(BOUNDS).filter(([bound]) => (schema[bound] ?? []).length !== 0)
      .map(([bound, word]) => `${word} ${schema[bound]}`);
    const facts = [this.#type(schema), ...bounds, required && "required"].filter(Boolean).join(", ");
    return [h("code", {}, name), " ", h("small", {}, facts), h("div", {}, prose(schema.description ?? ""))];
  }

  /** An object's fields, and theirs in turn. */
  outline(schema) {
    const object = this.#object(schema);
    return object && [
      schema.anyOf?.some((one) => one.items) && note("One of these, or a list."),
      object.description && note(prose(object.description)),
      h("ul", { class: "outline" }, Object.entries(object.properties).map(([name, field]) =>
        h("li", {}, this.entry(name, field, object.required?.includes(name)), this.outline(field)))),
    ];
  }

  example(schema) {
    const { examples, required = [] } = this.#object(schema);
    return examples?.[0] ?? Object.fromEntries(required.map((name) => [name, ""]));
  }
}
