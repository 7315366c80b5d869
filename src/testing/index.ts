export { type ErrorMock, type ErrorMockOptions, type MockRequest, startErrorMock } from "./mock/mock.ts";
export type { MockStep } from "./mock/steps.ts";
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
