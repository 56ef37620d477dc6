// Shows the OpenAPI description without loading a viewer from another site.
import { h, setChildren } from "../viewer/dom.js";

const api = await (await fetch("/openapi.json")).json();

const resolved = (schema) => (schema.$ref ? api.components.schemas[schema.$ref.split("/").pop()] : schema);
const prose = (text = "") => text.split("\n\n").map((paragraph) => h("p", {}, paragraph.split("`").map((part, index) => (index % 2 ? h("code", {}, part) : part))));
const table = (rows) => rows.length && h("table", {}, rows.map((cells) => h("tr", {}, cells.map((cell) => h("td", {}, cell)))));
const example = (value) => h("pre", {}, JSON.stringify(value, null, 2));

function typeOf(schema) {
  if (schema.$ref) return resolved(schema).title;
  if (schema.anyOf) return schema.anyOf.map(typeOf).join(" or ");
  if (schema.enum || "const" in schema) return (schema.enum ?? [schema.const]).map((value) => JSON.stringify(value)).join(" or ");
  if (schema.contentMediaType || schema.format === "binary") return "file";
  return schema.items ? `list of ${typeOf(schema.items)}` : schema.type;
}

function fieldRow(name, schema, description = schema.description) {
  const standard = schema.default == null ? "" : `, by default ${JSON.stringify(schema.default)}`;
  return [name, [description && `${description} `, h("small", {}, typeOf(schema) + standard)]];
}

const fields = (schema) => table(Object.entries(resolved(schema).properties).map(([name, part]) => fieldRow(name, part)));

function reply(schema) {
  if (schema.anyOf) return schema.anyOf.map(reply);
  const { description, examples } = resolved(schema.items ?? schema);
  return [h("h3", {}, `Reply: ${typeOf(schema)}`), prose(description), fields(schema.items ?? schema), example(schema.items ? examples : examples[0])];
}

function operation(path, method, about) {
  const { description, parameters = [], requestBody, responses } = about;
  const refusals = Object.entries(responses).filter(([status]) => status >= 400 && !about["x-websocket"]);
  return h(
    "section",
    { class: "card" },
    h("h2", {}, `${about["x-websocket"] ? "WebSocket" : method.toUpperCase()} ${path}`),
    prose(description),
    about["x-codeSamples"]?.map(({ source }) => h("pre", {}, source)),
    requestBody && [h("h3", {}, "Form fields"), fields(requestBody.content["multipart/form-data"].schema)],
    parameters.length && [h("h3", {}, "Query parameters"), table(parameters.map((one) => fieldRow(one.name, one.schema, one.description)))],
    reply((responses[200] ?? responses.default).content["application/json"].schema),
    refusals.length && [h("h3", {}, "Refusals"), table(refusals.map(([status, one]) => [status, one.description]))],
  );
}

const refusal = api.components.schemas.Error;
setChildren(
  document.querySelector("main"),
  h("section", { class: "card" }, prose(api.info.description), h("h3", {}, "A refusal's body"), fields(refusal), example(refusal.examples[0])),
  Object.entries(api.paths).map(([path, methods]) => Object.entries(methods).map(([method, about]) => operation(path, method, about))),
);
