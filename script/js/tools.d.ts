/** The native functions, and what the parts of the prelude add for each other and for Rust. */
export interface Tools {
  host(question: string, ...values: unknown[]): any;
  replaceItems(
    array: unknown[],
    start: number,
    count: number,
    items: unknown[],
  ): void;
  isState(value: unknown): boolean;
  step(steps: number): void;
  log(line: string): void;
  deepFreeze(value: unknown): void;
  [added: string]: any;
}
