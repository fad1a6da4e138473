// What the page reads of the schemas in ../openapi.json.

export interface Item {
  ref: string;
  version: string;
}

export interface Page<T> {
  items: T[];
  next: string | null;
}

export interface Counted {
  age_seconds: number | null;
  stale: boolean;
}

export interface Queue extends Counted {
  id: string;
  name: string;
  kind: 'outbox' | 'journal' | 'deferred' | 'inbox';
  pending: number | null;
  failed: number | null;
  oldest_pending_seconds: number;
  upstream_down: boolean;
  read_only: boolean;
}

export interface Flow extends Counted {
  id: string;
  name: string;
  pending: number | null;
  parked: number | null;
}

export interface Calls {
  step_seconds: number;
  samples: number;
  history: number[][];
  totals: number[];
}

export interface Status {
  user: { name: string; read_only: boolean };
  store: { state: 'ok' | 'down' | 'unwritable' | 'unknown' };
  in_doubt: Counted & { count: number | null };
  queues: Queue[];
  flows: Flow[];
  lists_stale: boolean;
  calls: Calls | null;
}

export interface Call {
  name?: string;
  caller?: string;
  method?: string;
  path?: string;
  rpc_method?: string;
}

export interface Key extends Item, Call {
  key: string;
  name: string;
  state: 'absent' | 'running' | 'in-doubt' | 'done' | 'damaged';
  attempt: number;
  age_seconds: number;
  expires_in_seconds: number | null;
  started?: string;
  expires?: string;
  note?: string;
  reason?: string;
  resolved?: boolean;
  redacted?: boolean;
  status?: number;
  rpc_code?: string;
  error?: string;
}

export interface KeyDetail extends Key {
  retry: { text: string };
  history: AuditEntry[];
  events: QueuedEvent[];
  flow?: { id: string; name: string; key: string; ref: string };
  incomplete?: ('history' | 'events')[];
}

export interface Tried {
  attempts: number;
  running: boolean;
  next_try?: string;
}

export interface QueuedEvent extends Item, Call, Tried {
  queue: string;
  id: string;
  state: 'pending' | 'failed';
  age_seconds: number;
  last_error?: string;
  key?: string;
  key_ref?: string;
  in_doubt?: boolean;
}

export interface Run extends Item, Tried {
  key: string;
  state: 'pending' | 'parked' | 'done' | 'undone' | 'discarded';
  reason?: string;
  error?: string;
  started?: string;
  age_seconds?: number;
  expires?: string;
  steps: { name: string; record?: Key; undo?: Key }[];
  stuck?: { step: string; undo: boolean; resolved: boolean };
}

export interface AuditEntry {
  id: string;
  time: string;
  actor: string;
  via: string;
  address?: string;
  action: string;
  subject: Call & { key?: string; queue?: string; id?: string; step?: string };
  key_ref?: string;
  verdict?: string;
  status?: number;
  rpc_code?: string;
  by_hand?: boolean;
  reason?: string;
  outcome: string;
  error?: string;
}

export interface Result {
  outcome: 'done' | 'changed' | 'refused' | 'unknown';
  detail?: string;
}
