import { useMutation } from "@tanstack/react-query";
import { type ReactNode, useState } from "react";
import { call, WRONG_KEY } from "../api/http.ts";
import { signIn, wasKeyRefused } from "../api/session.ts";
import { Logo } from "../parts/logo.tsx";
import { Failure } from "../parts/states.tsx";

export function SignIn(): ReactNode {
  const [typed, setTyped] = useState("");
  const [lasts, setLasts] = useState(false);
  const key = typed.trim();
  const { mutate, reset, error, isIdle, isPending } = useMutation({
    async mutationFn() {
      await call("/config", { key });
      signIn(key, lasts);
    },
  });
  return (
    <main className="sign-in">
      <form
        className="card"
        onSubmit={(event) => {
          event.preventDefault();
          mutate();
        }}
      >
        <h1>
          <Logo />
        </h1>
        <label className="field">
          Secret key
          <input
            type="password"
            autoComplete="current-password"
            // biome-ignore lint/a11y/noAutofocus: it is all that there is to do here
            autoFocus
            required
            value={typed}
            onChange={({ target }) => {
              setTyped(target.value);
              reset();
            }}
          />
        </label>
        <p className="muted small">
          It is <code>BACKSTITCH_SECRET_KEY</code>, or the content of <code>secret.key</code> in the server's
          data folder. A named key with the right “read” works too.
        </p>
        <label className="tick">
          <input type="checkbox" checked={lasts} onChange={({ target }) => setLasts(target.checked)} />
          Stay signed in on this device
        </label>
        {error && <Failure error={error} />}
        {isIdle && typed === "" && wasKeyRefused() && <Failure error={WRONG_KEY} />}
        <button type="submit" className="button primary" disabled={isPending}>
          Sign in
        </button>
      </form>
    </main>
  );
}
