// The gateway's replies (see src/admin), and the part of dygraphs that the page uses.

type KeyState = "ready" | "resting" | "quota" | "invalid" | "disabled";
type Tone = "good" | "watch" | "bad" | "plain";

interface Key {
  index: number;
  pool: number;
  position: number;
  state: KeyState;
  rest_seconds: number;
  strikes: number;
  lanes: number;
  in_flight: number;
  in_flight_elsewhere: number;
  requests_per_minute: number;
  leases: number;
  last_refusal: string | null;
  variable: string;
}

interface Census {
  keys: Record<KeyState, number>;
  ready_lanes: number;
  in_flight: number;
}

/** Keys of one pool that are out for the same reason. */
interface Outage {
  state: KeyState;
  cause: string | null;
  shortest_rest_seconds: number;
  longest_rest_seconds: number;
  indexes: number[];
}

interface Pool extends Census {
  number: number;
  provider: string;
  host: string;
  model: string | null;
  tier: number;
  key_count: number;
  /** For each key: its state's number, calls, lanes and seconds of rest. */
  grid: number[];
  out: Outage[];
  closed_models: { name: string; trial_seconds: number }[];
}

interface Figures {
  finished: number;
  lost: number;
  rejected: number;
  left: number;
  saved: number;
  calls: number;
  rate_refusals: number;
  overload_refusals: number;
  other_refusals: number;
  input_tokens: number;
  cached_tokens: number;
  output_tokens: number;
  first_output_p50_ms: number | null;
  first_output_p95_ms: number | null;
}

interface Period extends Figures {
  ago_ms: number;
  length_ms: number;
  in_flight: number;
  waiting: number;
}

interface Trail {
  id: string;
  at: string;
  duration_ms: number;
  exit: string;
  label: string;
  attempts: number;
  steps: { index: number; kind: string; cause: string | null }[];
}

interface Lease {
  id: string;
  claim: string;
  model: string | null;
  key_index: number | null;
  granted_at: string;
  expires_at: string;
}

interface Snapshot extends Census {
  version: string;
  now: string;
  started_at: string;
  ready: boolean;
  draining: boolean;
  capacity: { credentials: number };
  waiting: number;
  leases: number;
  pools: Pool[];
  last_5_minutes: Figures;
  in_range: Figures;
  history: Period[];
  lost: Trail[];
  saved: Trail[];
  oldest_leases: Lease[];
  store: { on_disk: boolean; failing: boolean; bytes: number };
  cluster: { degraded: boolean; members: { name: string; self: boolean; away: boolean }[] } | null;
  warnings: { topic: string; message: string }[];
}

type PlotRow = (number | null)[];

declare class Dygraph {
  static PLUGINS: unknown[];
  static Plugins: { Axes: unknown; Grid: unknown };
  constructor(parent: HTMLElement, rows: PlotRow[], options: object);
  updateOptions(options: object): void;
  resize(): void;
}
