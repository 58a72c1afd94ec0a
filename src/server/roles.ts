export const ROLES = ["collector", "api", "worker"] as const;
export type Role = (typeof ROLES)[number];
