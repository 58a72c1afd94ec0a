import "./styles/base.css";
import "./styles/shell.css";
import "./styles/parts.css";
import "./styles/table.css";
import "./styles/views.css";
import "./styles/actions.css";
import "./styles/asking.css";
import { QueryClientProvider } from "@tanstack/react-query";
import { createRoot } from "react-dom/client";
import { HashRouter } from "react-router";
import { takeKeyFromAddress } from "./api/key-link.ts";
import { queryClient } from "./api/queries.ts";
import { App } from "./app.tsx";

takeKeyFromAddress();

// Routes are in the fragment, which browsers never send, so no log of page requests names a person.
createRoot(document.getElementById("root") as HTMLElement).render(
  <QueryClientProvider client={queryClient}>
    <HashRouter>
      <App />
    </HashRouter>
  </QueryClientProvider>,
);
