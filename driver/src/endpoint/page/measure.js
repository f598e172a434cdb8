// Turns the running totals of `state` into recent rates, latencies and a verdict for each node.

/**
 * @typedef {{count: number, sum_seconds: number, buckets: [number, number][]}} Histogram
 * @typedef {{host_id: string, address: string, datacenter: string, rack: string, release_version: string,
 *   distance: string, status: string, is_control: boolean, connections: number, retiring_connections: number,
 *   in_flight: number, capacity: number, queued: number, orphans: number, requests: number, latency: Histogram,
 *   last_error: ?{kind: string, message: string}}} NodeState
 * @typedef {{cluster_name: string, local_dc: string, protocol_version: number, is_healthy: boolean, is_closed: boolean,
 *   nodes: NodeState[], errors: Record<string, number>, retries: number, retries_denied: number, speculations: number,
 *   speculations_won: number, prepared_cache: {entries: number, capacity: number}}} State
 * @typedef {{seconds: number, state: State}} Reading
 * @typedef {{rate: number, samples: number, mean: number, p50: number, p99: number}} Activity NaN where unknown.
 */

const SATURATED_SHARE = 0.8;
const SLOW = { factor: 2, marginSeconds: 0.005, samples: 5 };

/** @type {(numbers: number[]) => number} */
const sum = (numbers) => numbers.reduce((total, number) => total + number, 0);

/**
 * What the chosen nodes did between two readings.
 * @type {(before: Reading, after: Reading, chosen: (node: NodeState) => boolean) => Activity}
 */
function activity(before, after, chosen) {
  const pairs = after.state.nodes.filter(chosen).flatMap((now) => {
    const then = before.state.nodes.find((node) => node.host_id === now.host_id);
    // Totals start again from zero when the application restarts.
    return then && then.requests <= now.requests && then.latency.count <= now.latency.count ? [{ then, now }] : [];
  });
  /** @type {(read: (node: NodeState) => number) => number} */
  const growth = (read) => sum(pairs.map(({ then, now }) => read(now) - read(then)));
  const samples = growth((node) => node.latency.count);
  const bounds = pairs[0]?.now.latency.buckets.map(([bound]) => bound) ?? [];
  const counts = bounds.map((_, index) => growth((node) => node.latency.buckets[index][1]));
  return {
    rate: growth((node) => node.requests) / (after.seconds - before.seconds),
    samples,
    mean: growth((node) => node.latency.sum_seconds) / samples,
    p50: quantile(bounds, counts, samples * 0.5),
    p99: quantile(bounds, counts, samples * 0.99),
  };
}

/**
 * The latency of the sample at `rank`, interpolated within its bucket.
 * @type {(bounds: number[], cumulative: number[], rank: number) => number}
 */
function quantile(bounds, cumulative, rank) {
  if (rank === 0) return NaN;
  const index = cumulative.findIndex((count) => count >= rank);
  if (index < 0) return bounds[bounds.length - 1];
  const [floor, below] = [bounds[index - 1] ?? 0, cumulative[index - 1] ?? 0];
  return floor + ((bounds[index] - floor) * (rank - below)) / (cumulative[index] - below);
}

/**
 * One word for a node, given its own activity and that of each node in its data centre.
 * @type {(node: NodeState, own: Activity, neighbours: Activity[]) => string}
 */
function verdict(node, own, neighbours) {
  if (node.status !== "up") return node.status;
  if (node.queued > 0 || (node.capacity > 0 && node.in_flight >= node.capacity * SATURATED_SHARE)) return "saturated";
  const best = Math.min(...neighbours.filter((it) => it.samples >= SLOW.samples).map((it) => it.mean));
  const limit = Math.max(best * SLOW.factor, best + SLOW.marginSeconds);
  return own.samples >= SLOW.samples && own.mean > limit ? "slow" : "up";
}
