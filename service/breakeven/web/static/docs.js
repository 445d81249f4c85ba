// The contract as a page.

SwaggerUIBundle({
  url: "/openapi.json",
  dom_id: "#contract",
  validatorUrl: null, // Its default is a badge from another host.
  deepLinking: true,
  defaultModelsExpandDepth: 0,
});
