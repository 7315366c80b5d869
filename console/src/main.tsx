import { render } from "preact";
import "uplot/dist/uPlot.min.css";
import "./styles/tokens.css";
import "./styles/base.css";
import "./styles/shell.css";
import "./styles/parts.css";
import "./styles/lists.css";
import "./styles/views.css";
import "./styles/inbox.css";
import "./styles/timeline.css";
import "./styles/conversation.css";
import { finishSignIn } from "./api/sign-in.ts";
import { App } from "./shell/app.tsx";
import { installKeyboard } from "./shell/keyboard.ts";
import { keepPlaces } from "./shell/place.ts";

installKeyboard();
keepPlaces();
void finishSignIn().finally(() => render(<App />, document.getElementById("app") as HTMLElement));
