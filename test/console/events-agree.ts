// Type-checked with the console: it fails to compile when the journal has an event that the timeline cannot read.
import type { RunEvent } from "../../console/src/views/run/events.ts";
import type { JournalEvent } from "../../src/journal/events.ts";

type Readable<Event extends RunEvent> = Event;

export type EveryJournalEvent = Readable<JournalEvent>;
