// Starts Swagger UI. The server is named from this page's address, which may have a path prefix.

const spec = await (await fetch("openapi.json")).json();
spec.servers = [{ url: new URL(".", location).href }];
SwaggerUIBundle({ spec, dom_id: "#swagger", deepLinking: true, validatorUrl: null });
