// The types that the pages' JSDoc comments share. Only `tsc` reads this file.

/** The contract's schemas. `make lint` writes them out from openapi/openapi.json. */
type Api = Closed<import("../../../tests/node_modules/.cache/contract").components["schemas"]>;

/** The contract lets an answer gain fields. Without that allowance, a misspelt field is an error. */
type Closed<T> = T extends (infer Item)[]
  ? Closed<Item>[]
  : T extends object
    ? { [Key in keyof T as string extends Key ? (unknown extends T[Key] ? never : Key) : Key]: Closed<T[Key]> }
    : T;

/** JSON whose shape is not checked: a request that is still being typed, or a record of any collection. */
type Tree = Record<string, any>;

declare function SwaggerUIBundle(settings: Tree): void;

declare class Chart {
  constructor(canvas: HTMLCanvasElement | null, config: Tree);
  destroy(): void;
}

// These modules have no types. Typed code imports them by their full address.
declare module "*/static/charts.js";
declare module "*/static/format.js";
declare module "*/static/recommendation.js";
