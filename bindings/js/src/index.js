export * from "./leases.js";
export * from "./rules.js";
