import { useEffect, useEffectEvent, useState } from "react";
import { useSearchParams } from "react-router";

const SETTLING_MS = 300;

/** Gives the value once it has stopped changing for a moment. */
export function useSettled<Value>(value: Value): Value {
  const [settled, setSettled] = useState(value);
  useEffect(() => {
    const timer = setTimeout(() => setSettled(value), SETTLING_MS);
    return () => clearTimeout(timer);
  }, [value]);
  return settled;
}

/** State that is kept in the address, so that a link gives the same view. An empty value is left out of the address. */
export function useParameter(name: string): [string, (value: string) => void] {
  const [parameters, setParameters] = useSearchParams();
  const set = (value: string): void => {
    // The address changes before the view does, so `parameters` may still lack a change of a moment ago.
    const next = new URL(location.hash.slice(1), location.origin).searchParams;
    if (value) next.set(name, value);
    else next.delete(name);
    setParameters(next, { replace: true });
  };
  return [parameters.get(name) ?? "", set];
}

/** For a control that changes quickly: its value, that value once it has reached the address, and the setter. */
export function useTypedParameter(
  name: string,
): [typed: string, settled: string, type: (value: string) => void] {
  const [inAddress, setInAddress] = useParameter(name);
  const [typed, setTyped] = useState<string>();
  const settle = useEffectEvent(setInAddress);
  useEffect(() => {
    if (typed === undefined) return;
    if (typed === inAddress) return setTyped(undefined);
    const timer = setTimeout(() => settle(typed), SETTLING_MS);
    return () => clearTimeout(timer);
  }, [typed, inAddress]);
  return [typed ?? inAddress, inAddress, setTyped];
}
