import { Plus } from "lucide-react";
import type { ReactNode } from "react";
import { useConfig } from "../../api/queries.ts";
import type { Known } from "../../parts/asking/known.ts";
import { useSettled } from "../../parts/hooks.ts";
import { Notice } from "../../parts/states.tsx";
import { ruleHints, textHints } from "./hints.ts";
import { conditionOf, type Question } from "./question.ts";
import { KIND_LABELS, Menu, RuleRow } from "./rule-row.tsx";
import { KINDS, newRule, type Rule } from "./rules.ts";

interface ConditionProps {
  question: Question;
  known: Known;
  onChange(change: Partial<Question>): void;
}

export function ConditionMenus({
  question: { rules, match, text },
  known,
  onChange,
}: ConditionProps): ReactNode {
  const { timezone } = useConfig();
  const setRules = (next: Rule[]): void => onChange({ rules: next, text: null });
  return (
    <>
      {text && (
        <Notice isWarning>The text that you typed is not used here. Changing a rule replaces it.</Notice>
      )}
      {rules.length === 0 && (
        <p className="muted">With no rule, {known.entity ? `every ${known.entity}` : "everyone"} matches.</p>
      )}
      {rules.length > 1 && (
        <div className="controls">
          <span className="lead">{known.entity ? "Those that" : "People who"}</span>
          <Menu
            label="How the rules combine"
            options={[
              ["all", "meet all of these rules"],
              ["any", "meet any of these rules"],
            ]}
            value={match}
            onChange={(next) => onChange({ match: next as Question["match"], text: null })}
          />
        </div>
      )}
      {rules.map((rule, place) => (
        <RuleRow
          key={`${place} ${rule.kind}`}
          rule={rule}
          place={place + 1}
          known={known}
          onChange={(next) => setRules(rules.with(place, next))}
          onRemove={() => setRules(rules.toSpliced(place, 1))}
        />
      ))}
      <Hints hints={ruleHints(rules, known)} />
      {rules.some(({ window }) => window.includes(" ")) && (
        <p className="muted small">
          Days, weeks, months, quarters and years are those of the calendar in {timezone}.
        </p>
      )}
      <fieldset className="controls" aria-label="Add a rule">
        <span className="lead">Add a rule</span>
        {KINDS.filter((kind) => kind !== "consent" || !known.entity).map((kind) => (
          <button
            key={kind}
            type="button"
            className="button small"
            onClick={() => setRules([...rules, newRule(kind)])}
          >
            <Plus aria-hidden /> {KIND_LABELS[kind]}
          </button>
        ))}
        {known.isLoading && <span className="muted small">Looking for events and traits…</span>}
      </fieldset>
    </>
  );
}

export function ConditionText({ question, known, onChange }: ConditionProps): ReactNode {
  const { where, definitions } = conditionOf(question, known);
  const live = useConfig().definitions;
  // A name that is still being typed is not misspelt.
  const isAtRest = useSettled(where + definitions) === where + definitions;
  return (
    <>
      <label className="field">
        Condition
        <textarea
          rows={2}
          spellCheck={false}
          placeholder={'traits.country == "Germany"'}
          value={where}
          onChange={({ target }) => onChange({ text: { where: target.value, definitions } })}
        />
      </label>
      <label className="field">
        Attributes for this question only, in YAML
        <textarea
          rows={Math.min(Math.max(definitions.split("\n").length, 3), 16)}
          spellCheck={false}
          placeholder={"attributes:\n  orders_7d: { event: Order Completed, aggregate: count, window: 7d }"}
          value={definitions}
          onChange={({ target }) => onChange({ text: { where, definitions: target.value } })}
        />
      </label>
      {isAtRest && <Hints hints={textHints(where, definitions, live, known)} />}
    </>
  );
}

function Hints({ hints }: { hints: string[] }): ReactNode {
  return hints.map((hint) => (
    <Notice key={hint} isWarning>
      {hint}
    </Notice>
  ));
}
