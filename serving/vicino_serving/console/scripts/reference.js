// The API reference: Swagger UI on this server's OpenAPI document.

import { authorization, get } from "./api.js";

const spec = await get("/openapi.json");
// The server is named as the browser sees it, so requests keep a proxy's prefix.
spec.servers = [{ url: new URL(".", location).href.slice(0, -1) }];
// Swagger UI refuses to send a required parameter of two types, such as an id. In a URL, all are text.
for (const { schema } of Object.values(spec.paths).flatMap(Object.values).flatMap((route) => route.parameters ?? [])) {
  if (Array.isArray(schema.type)) schema.type = "string";
}

SwaggerUIBundle({
  dom_id: "#reference",
  spec,
  tryItOutEnabled: true,
  requestInterceptor: (request) => ({ ...request, headers: { ...authorization(), ...request.headers } }),
});
