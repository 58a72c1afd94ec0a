/** The standard normal value that leaves 2.5% in each tail. */
const Z = 1.959963984540054;

export interface Arm {
  people: number;
  converted: number;
}

export type Lift = Record<"estimate" | "low" | "high", number>;

/**
 * The difference of two conversion rates, with Newcombe's 95% hybrid score interval. Unlike the usual normal
 * approximation, that stays honest when an arm is small or nobody in it has converted. Null if an arm is empty.
 */
export function liftOf(treated: Arm, heldOut: Arm): Lift | null {
  if (treated.people === 0 || heldOut.people === 0) return null;
  const [a, b] = [wilson(treated), wilson(heldOut)];
  const estimate = a.estimate - b.estimate;
  return {
    estimate,
    low: estimate - Math.hypot(a.estimate - a.low, b.high - b.estimate),
    high: estimate + Math.hypot(a.high - a.estimate, b.estimate - b.low),
  };
}

function wilson({ people, converted }: Arm): Lift {
  const centre = converted + Z ** 2 / 2;
  const spread = Z * Math.sqrt((converted * (people - converted)) / people + Z ** 2 / 4);
  const total = people + Z ** 2;
  return { estimate: converted / people, low: (centre - spread) / total, high: (centre + spread) / total };
}
