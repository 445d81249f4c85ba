// The catalog, at /catalog#in=COLLECTION. With `id` it shows one record, and with `do=import` it reads files.

import { followAddress } from "../browsing/view.js";
import { COLLECTIONS } from "./collections.js";
import { showImport } from "./importing.js";
import { showList } from "./list.js";
import { showRecord } from "./record.js";

followAddress((view) => {
  const { address } = view;
  const collection = COLLECTIONS.find(({ name }) => name === address.in) ?? COLLECTIONS[0];
  if (address.id) return showRecord(view, collection, address.id);
  return address.do === "import" ? showImport(view, collection) : showList(view, collection);
});
