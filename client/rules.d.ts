// Types for rules that are written in JavaScript or TypeScript, and for their tests.
// There is no code here: import them with `import type`.

declare global {
  /** Refuses the command, or the event. The sender is told the code and the message. */
  function refuse(code: string, message: string): never;
}

/** An event or a command. */
export interface Message {
  type: string;
}

/** Where only an event may change the state. */
export type Frozen<T> = T extends object
  ? { readonly [Key in keyof T]: Frozen<T[Key]> }
  : T;

type OneOrMany<T> = T | readonly T[] | null | undefined | void;

/** An event's fields, as its function is given them. */
type Fields<Event, Type> = Omit<Extract<Event, { type: Type }>, "type">;

/** A point to take the game back to. Players' views show it as null. */
export interface Savepoint {
  readonly $savepoint: number;
}

/** Stands for text that can be erased. Views show the text, or null once it is. */
export interface Personal {
  readonly $personal: string;
}

export interface Caller {
  readonly actor: string;
  readonly role: "gm" | "player";
  readonly isGm: boolean;
}

export interface Viewer extends Caller {
  /** The actors who are connected. */
  readonly connected: readonly string[];
}

/** The version of the rules that an event was stored under. */
export interface Stored {
  readonly major: number;
  readonly minor: number;
  readonly patch: number;
}

export interface Context<State = any, Event = any, Command = any> {
  readonly caller: Caller;
  /** Milliseconds since 1970. */
  readonly now: number;
  /** From 1 to `sides`. */
  roll(sides: number): number;
  shuffle<T>(items: readonly T[]): T[];
  choose<T>(items: readonly T[]): T | undefined;
  /** Adds an event to the command's, and gives the state after it. */
  emit(event: Event): Frozen<State>;
  /** Runs a command later, as a GM. It replaces a timer of the same name. */
  setTimer(name: string, milliseconds: number, command: Command): void;
  cancelTimer(name: string): void;
  /** Puts the command's events off. They are void if what it read has changed by then. */
  defer(milliseconds?: number): void;
  personal(subject: string, value: unknown): Personal;
  /** The point before this command. */
  savepoint(): Savepoint;
  takeBack(to: Savepoint): void;
}

/** Where a marked value is. */
export interface Place<State> {
  /** Of the nearest item of a collection. */
  readonly key: string;
  readonly parent: any;
  readonly state: Frozen<State>;
}

type Showing<Value, State, Shown = unknown> = (
  value: Frozen<Value>,
  viewer: Viewer,
  place: Place<State>,
) => Shown;

export type Audience<Value, State> =
  | "everyone"
  | "gm"
  | "owner"
  | "nobody"
  | Showing<Value, State, boolean | null | undefined>;

type Item<Value> = Value extends readonly (infer One)[]
  ? One
  : Value[keyof Value];

/** Who sees a value, and how. */
export type Mark<Value, State> =
  | Audience<Value, State>
  | readonly Audience<Value, State>[]
  | {
      to?: Audience<Value, State> | readonly Audience<Value, State>[];
      /** What everyone else sees. */
      else?: Showing<Value, State>;
      as?: Showing<Value, State>;
      each?: Mark<Item<NonNullable<Value>>, State>;
      fields?: Marks<NonNullable<Value>, State>;
    };

/** A field that only views have. It is given the object that it stands in. */
export interface Computed<Parent, State> {
  compute: Showing<Parent, State>;
  to?: Audience<Parent, State> | readonly Audience<Parent, State>[];
  /** The fields beside it that it tells of. */
  of?: readonly (keyof Parent)[];
}

export type Marks<Parent, State> = {
  [Name in keyof Parent]?: Mark<Parent[Name], State>;
} & { [name: string]: Mark<any, State> | Computed<Parent, State> | undefined };

/** Given each stored version's fields in turn, from version 1. */
export type Upcasters = Record<
  string,
  readonly ((fields: any) => object | readonly object[])[]
>;

export type OnPresence<Command> =
  | { here: string; command: Command }
  | { gone: string; for: number; command: Command };

export type Kind =
  "string" | "integer" | "number" | "boolean" | "time" | "json";

type Rows = Record<string, any>;
type RowPlace = { readonly room: string; readonly key: string };

export type ReadModel<Event extends Message> = {
  version?: number;
  row: Record<string, Kind>;
  indexes?: readonly string[];
} & (
  | {
      events: {
        [Type in Event["type"]]?: (
          rows: Rows,
          event: Fields<Event, Type>,
          record: { actor: string; at: string; time: string },
        ) => void;
      };
    }
  | {
      of: string;
      totals: Record<string, "key" | "sum" | "min" | "max">;
      parts(row: any, place: RowPlace): OneOrMany<object>;
      public?: boolean;
    }
  | {
      of: string;
      order: string;
      fold(results: Rows, row: any, place: RowPlace): void;
      public?: boolean;
    }
);

type Apply<State, Event> = (state: State, event: Event, stored: Stored) => void;

/** Every function has an `apply` of its own, which would leave that of an object untyped. */
interface BareApply<State, Event> extends Apply<State, Event> {
  apply: object;
}

type Decide<State, Event, Command, One> = (
  state: Frozen<State>,
  command: One,
  context: Context<State, Event, Command>,
) => OneOrMany<Event>;

type No = "no" | false | null | undefined;

/** What a script exports by default. */
export interface Rules<
  State = any,
  Event extends Message = any,
  Command extends Message = any,
> {
  name: string;
  version?: string;
  schemaVersion: number;
  initial: State;

  events: {
    [Type in Event["type"]]:
      | BareApply<State, Fields<Event, Type>>
      | { apply: Apply<State, Fields<Event, Type>>; schema?: object };
  };
  commands?: {
    [Type in Command["type"]]:
      | Decide<State, Event, Command, Extract<Command, { type: Type }>>
      | {
          decide: Decide<
            State,
            Event,
            Command,
            Extract<Command, { type: Type }>
          >;
          schema?: object;
          /** Its fields that hold personal text. */
          personal?: readonly string[];
        };
  };
  upcasters?: Upcasters;
  commandUpcasters?: Upcasters;

  visible?: "everyone" | Marks<State, State>;
  view?(state: Frozen<State>, viewer: Viewer): unknown;
  viewSchema?: object;

  lobby?: {
    create?: readonly Command["type"][];
    join?: readonly Command["type"][];
    listing?(state: Frozen<State>): object | false | null | undefined;
  };
  admit?(state: Frozen<State>, visitor: Caller): "play" | "watch" | No;
  review?(state: Frozen<State>, caller: Caller): "own_view" | "full" | No;
  document?(
    state: Frozen<State>,
    name: string,
    caller: Caller,
  ): "read" | "write" | No;
  onPresence?(state: Frozen<State>): OneOrMany<OnPresence<Command>>;
  opensAt?(state: Frozen<State>): number | null | undefined;
  carryOver?(state: Frozen<State>, abandoned: Frozen<State>): OneOrMany<Event>;
  migrate?(state: Frozen<State>, fromMajor: number): OneOrMany<Event>;

  readModels?: Record<string, ReadModel<Event>>;
  /** Histories for `schema check`, from the script's folder. */
  fixtures?: readonly string[];
}

/** A player's name, or what `gm()` or `visitor()` gives. */
export type Who = string | { actor: string; role: "player" | "gm" | "visitor" };

/** An event of a test's history. With `$version`, it has the fields of that version. */
export type Given<Event> =
  Event | { type: string; $version: number; [field: string]: unknown };

/** A refusal fails the test, unless `refused` expects it. */
export interface Outcome<Event = any> {
  accepted(): Event[];
  then(events: Event[]): void;
  refused(code: string): void;
}

export interface TestRoom<State = any, Event = any, Command = any> {
  readonly id: number;
  when(caller: Who, command: Command): Outcome<Event>;
  whenCreating(caller: Who, command: Command): Outcome<Event>;
  whenJoining(caller: Who, command: Command): Outcome<Event>;
  whenInvited(caller: Who, command: Command): Outcome<Event>;
  /** Gives a function that waits for the outcome. */
  send(caller: Who, command: Command): () => Outcome<Event>;
  /** Gives a function that comes back with what was done meanwhile. */
  goOffline(caller: Who): (...commands: Command[]) => Outcome<Event>[];
  /** Gives a function that disconnects. */
  connect(caller: Who): () => void;
  advance(milliseconds: number): void;
  restart(): void;
  at(): string;
  checkout(at: string): void;
  state(): State;
  events(): Event[];
  view(caller: Who): any;
  listing(): any;
  admit(visitor: Who): "play" | "watch" | "no";
  review(caller: Who): "own_view" | "full" | "no";
  /** The messages with which commands of timers and of `onPresence` have been refused. */
  refusedInBackground(): string[];
  assertNeverReceived(actor: string, text: string): void;
}

/** What a command came to in each of two rooms. `accepted` and `refused` expect it of both. */
export interface Outcomes<Event = any> {
  readonly left: Outcome<Event>;
  readonly right: Outcome<Event>;
  accepted(): [Event[], Event[]];
  refused(code: string): void;
}

/** Two rooms that differ in a secret. The test fails if their viewer can tell them apart. */
export interface Twins<Event = any, Command = any> {
  when(caller: Who, command: Command): Outcomes<Event>;
  /** Sends each room its own command, as for a secret choice. */
  whenEach(caller: Who, left: Command, right: Command): Outcomes<Event>;
  only(twin: "left" | "right", caller: Who, command: Command): Outcome<Event>;
  goOffline(): void;
  comeBack(...commands: Command[]): void;
  advance(milliseconds: number): void;
  restart(): void;
  assertSame(): void;
}

export interface Kit<State = any, Event = any, Command = any> {
  given(
    events?: Given<Event>[],
    options?: { seed?: number },
  ): TestRoom<State, Event, Command>;
  twins(
    viewer: Who,
    left: Given<Event>[],
    right: Given<Event>[],
  ): Twins<Event, Command>;
  gm(actor?: string): Who;
  /** Someone whom `admit` must let in. */
  visitor(actor: string): Who;
  /** What a given event has in place of a personal text. */
  personal(subject: string, value: unknown): Personal;
  /** A read model's rows after these rooms, by key. */
  rows(name: string, ...rooms: { id: number }[]): Rows;
  equal(actual: unknown, expected: unknown): void;
  ok(truth: unknown, message?: string): void;
}

/** What a file of tests exports by default. */
export type Tests<State = any, Event = any, Command = any> = Record<
  string,
  (kit: Kit<State, Event, Command>) => void
>;
