import { X } from "lucide-react";
import { type ReactNode, useId, useState } from "react";
import { useConfig } from "../../api/queries.ts";
import { type Known, sorted } from "../../parts/asking/known.ts";
import { AGGREGATES, type Rule, type RuleKind, TESTS, takesValue } from "./rules.ts";

export const KIND_LABELS: Record<RuleKind, string> = {
  event: "Event",
  trait: "Trait",
  attribute: "Attribute",
  audience: "Audience",
  consent: "Consent",
};
const SPANS = {
  "": "at any time",
  "24h": "in the last 24 hours",
  "7d": "in the last 7 days",
  "30d": "in the last 30 days",
  "90d": "in the last 90 days",
  "365d": "in the last 365 days",
};

interface RuleRowProps {
  rule: Rule;
  /** From 1. */
  place: number;
  known: Known;
  onChange(rule: Rule): void;
  onRemove(): void;
}

export function RuleRow({ rule, place, known, onChange, onRemove }: RuleRowProps): ReactNode {
  const { periods } = useConfig().vocabulary;
  const listId = useId();
  const { kind } = rule;
  const bound = (field: keyof Rule): Bound => ({
    value: rule[field],
    onChange: (value) => onChange({ ...rule, [field]: value }),
  });
  const names = {
    event: known.events.keys(),
    trait: known.traits.keys(),
    attribute: known.attributes,
    audience: known.audiences.map(({ name }) => name),
    consent: known.purposes,
  }[kind];
  const windows = [
    ...Object.entries(SPANS),
    ...periods.map((period): Option => [period, `in ${period.replace("previous", "the previous")}`]),
  ];
  return (
    <fieldset className="rule" aria-label={`Rule ${place}`}>
      <div className="controls">
        <span className="lead">
          {place}. {KIND_LABELS[kind]}
        </span>
        <NameMenu
          label={KIND_LABELS[kind]}
          names={sorted(names)}
          isOpenEnded={kind !== "attribute" && kind !== "audience"}
          {...bound("name")}
        />
        {kind === "event" && (
          <>
            <Menu label="Measure" options={Object.entries(AGGREGATES)} {...bound("aggregate")} />
            {rule.aggregate !== "count" && (
              <NameMenu
                label="Property"
                names={sorted(known.events.get(rule.name)?.keys())}
                isOpenEnded
                {...bound("property")}
              />
            )}
            <Menu label="Window" options={windows} {...bound("window")} />
          </>
        )}
        <Menu label="Test" options={TESTS[kind].map((test) => [test, test])} {...bound("test")} />
        {takesValue(rule) && (
          <input
            aria-label="Value"
            className={kind === "event" ? "short" : undefined}
            list={listId}
            autoComplete="off"
            value={rule.value}
            onChange={({ target }) => onChange({ ...rule, value: target.value })}
          />
        )}
        <datalist id={listId}>
          {kind === "trait" &&
            sorted(known.traits.get(rule.name)).map((value) => <option key={value} value={value} />)}
        </datalist>
      </div>
      <button type="button" className="icon-button" aria-label={`Remove rule ${place}`} onClick={onRemove}>
        <X aria-hidden />
      </button>
    </fieldset>
  );
}

type Option = [value: string, text: string];

interface Bound {
  value: string;
  onChange(value: string): void;
}

/** A link may hold a value that the menu lacks. It is shown, so that the menu never names another one. */
export function Menu({
  label,
  options,
  value,
  onChange,
}: Bound & { label: string; options: Option[] }): ReactNode {
  const all = options.some(([each]) => each === value) ? options : [...options, [value, value]];
  return (
    <select aria-label={label} value={value} onChange={({ target }) => onChange(target.value)}>
      {all.map(([each, text]) => (
        <option key={each} value={each}>
          {text}
        </option>
      ))}
    </select>
  );
}

interface NameMenuProps extends Bound {
  label: string;
  names: string[];
  /** The names come from a sample, so one may be missing. */
  isOpenEnded: boolean;
}

function NameMenu({ label, names, isOpenEnded, value, onChange }: NameMenuProps): ReactNode {
  const [isTyping, setTyping] = useState(false);
  // Names have a mark before them, so that none can be mistaken for the last option.
  const options: Option[] = [
    ["=", `Choose ${label === "Consent" ? "purpose" : label.toLowerCase()}…`],
    ...[...new Set([...names, isTyping ? "" : value])]
      .filter(Boolean)
      .map((name): Option => [`=${name}`, name]),
  ];
  const choose = (chosen: string): void => {
    setTyping(chosen === "other");
    onChange(chosen === "other" ? "" : chosen.slice(1));
  };
  return (
    <>
      <Menu
        label={label}
        options={isOpenEnded ? [...options, ["other", "Another name…"]] : options}
        value={isTyping ? "other" : `=${value}`}
        onChange={choose}
      />
      {isTyping && (
        <input
          aria-label={`${label}'s name`}
          value={value}
          onChange={({ target }) => onChange(target.value)}
        />
      )}
    </>
  );
}
