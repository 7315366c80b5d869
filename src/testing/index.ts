export type {
  Conversation,
  ModelCall,
  ModelScript,
  ModelServer,
  ModelServerOptions,
  ModelStep,
  RecordedRequest,
} from "./model/script.ts";
export { startModelServer } from "./model/server.ts";
