// What end-to-end tests import. Everything that a test starts is stopped when the test ends.
export * from "./certificates.mjs";
export * from "./keylane.mjs";
export * from "./provider.mjs";
export * from "./replies.mjs";
export * from "./support.mjs";
