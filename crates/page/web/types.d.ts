// The API's types, and what the page's modules pass to each other.
import type { components } from "../../../sdk/src/schema.js";

type Schemas = components["schemas"];

declare global {
  type CheckReport = Schemas["Report"];
  type Finding = Schemas["Finding"];
  type CoveredLine = Schemas["CoveredLine"];
  type Evidence = Schemas["Evidence"];
  type Decision = Schemas["Decision"];
  type Listing = Schemas["Listing"];
  type FileDiff = Schemas["FileDiff"];
  type Hunk = Schemas["Hunk"];
  type Playback = Schemas["Playback"];
  type ReviewState = Schemas["ReviewState"];
  type Line = Schemas["Line"];
  type Landing = Schemas["Landing"];
  type Review = Schemas["Review"];
  type ProbeReport = Schemas["ProbeReport"];
  type Pair = Schemas["Pair"];
  type Job = Schemas["Job"];
  type CheckSummary = Schemas["CheckSummary"];
  type CheckPage = Schemas["CheckPage"];
  type Me = Schemas["Me"];
  type Child = Node | string | number | false | null | undefined | Child[];
  type EvidenceSource = { bytes(evidence: Evidence): Promise<Uint8Array<ArrayBuffer>>; playback(evidence: Evidence): Promise<Playback> };
  type Bundle = { report: CheckReport; listing: Listing; evidence: Record<string, string>; playbacks: Record<string, Playback> };
  type Approvable = { report: CheckReport; landing: Landing };
  type FindingGroup = { finding: Finding; others: Finding[] };
  /** The section with the diff. `links` has a way to each finding that it shows. */
  type Code = { element: HTMLElement; links: Map<FindingGroup, () => void>; goToLine(path: string, line: number): void };
}
