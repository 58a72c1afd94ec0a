import { Moon, Sun, SunMoon } from "lucide-react";
import { type ReactNode, useState } from "react";

const THEME_ITEM = "backstitch theme";
const THEMES = [
  { name: "system", Icon: SunMoon },
  { name: "light", Icon: Sun },
  { name: "dark", Icon: Moon },
] as const;

document.documentElement.dataset.theme = localStorage.getItem(THEME_ITEM) ?? "system";

export function ThemeButton(): ReactNode {
  const [chosen, setChosen] = useState(document.documentElement.dataset.theme);
  const place = Math.max(
    THEMES.findIndex(({ name }) => name === chosen),
    0,
  );
  const { name, Icon } = THEMES[place] ?? THEMES[0];
  const { name: next } = THEMES[place + 1] ?? THEMES[0];
  const label = `Theme: ${name}. Change to ${next}`;
  const change = (): void => {
    localStorage.setItem(THEME_ITEM, next);
    document.documentElement.dataset.theme = next;
    setChosen(next);
  };
  return (
    <button type="button" className="icon-button" aria-label={label} title={label} onClick={change}>
      <Icon aria-hidden />
    </button>
  );
}
