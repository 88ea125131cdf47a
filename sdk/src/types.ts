import type { components, operations } from "./schema.js";

type Schemas = components["schemas"];

export type BoxFile = Schemas["BoxFile"];
export type BoxView = Schemas["BoxView"];
export type CheckPage = Schemas["CheckPage"];
export type CheckSummary = Schemas["CheckSummary"];
export type Computation = Schemas["Computation"];
export type Computed = Schemas["Computed"];
export type Decision = Schemas["Decision"];
export type Drive = Schemas["Drive"];
export type Driven = Schemas["Driven"];
export type Executed = Schemas["Executed"];
export type Execution = Schemas["Execution"];
export type FileWrite = Schemas["FileWrite"];
export type Finding = Schemas["Finding"];
export type Impact = Schemas["Impact"];
export type Job = Schemas["Job"];
export type Kind = Schemas["Kind"];
export type Me = Schemas["Me"];
export type NewBox = Schemas["NewBox"];
export type Problem = Schemas["Problem"];
export type Proposal = Schemas["Proposal"];
export type Report = Schemas["Report"];
export type Step = Schemas["Step"];
export type Verdict = Schemas["Verdict"];
export type Search = NonNullable<operations["list_checks"]["parameters"]["query"]>;

export type CheckEvent = { name: "progress"; data: Job } | { name: "report" | "decision"; data: Report };
