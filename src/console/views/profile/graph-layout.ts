import {
  forceCollide,
  forceLink,
  forceManyBody,
  forceSimulation,
  forceX,
  forceY,
  type SimulationNodeDatum,
} from "d3-force";

const TICKS = 250;
const LINK_LENGTH = 150;
/** Around a node, for its label. */
const ROOM = { x: 76, above: 30, below: 56 };
/** Labels are wider than they are tall, and so is the card. */
const FLATTENING = 0.62;

export interface Layout {
  width: number;
  height: number;
  places: Map<string, { x: number; y: number }>;
}

interface Node extends SimulationNodeDatum {
  id: string;
}

/** The same identifiers and links always give the same picture. */
export function layOut(identifiers: string[], links: [string, string][]): Layout {
  const nodes: Node[] = identifiers.map((id) => ({ id }));
  const springs = forceLink<Node, { source: string; target: string }>(
    links.map(([source, target]) => ({ source, target })),
  );
  forceSimulation(nodes)
    .force(
      "links",
      springs
        .id(({ id }) => id)
        .distance(LINK_LENGTH)
        .strength(0.4),
    )
    .force("spread", forceManyBody().strength(-260))
    .force("room", forceCollide(ROOM.x - 10))
    .force("x", forceX().strength(0.02))
    .force("y", forceY().strength(0.14))
    .stop()
    .tick(TICKS);
  const points = nodes.map(({ id, x = 0, y = 0 }) => ({ id, x, y: y * FLATTENING }));
  const [xs, ys] = [points.map(({ x }) => x), points.map(({ y }) => y)];
  const [left, top] = [Math.min(...xs) - ROOM.x, Math.min(...ys) - ROOM.above];
  return {
    width: Math.max(...xs) + ROOM.x - left,
    height: Math.max(...ys) + ROOM.below - top,
    places: new Map(points.map(({ id, x, y }) => [id, { x: x - left, y: y - top }])),
  };
}
