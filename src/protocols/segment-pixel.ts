import { messageOf } from "../core/errors.ts";
import { field, isObject, type Json, type JsonObject } from "../core/json.ts";
import { BadRequest, textOf } from "./request.ts";
import { parseSentJson } from "./sent-json.ts";

/**
 * The message in the query of Segment's tracking pixel. The parameter `data` is its JSON in base64, and any other
 * parameter sets one field, such as `properties.subject`. Throws `BadRequest`.
 */
export function pixelMessage(query: string): JsonObject {
  const parameters = new URLSearchParams(query);
  const data = parameters.get("data");
  const message = data === null ? {} : decode(data);
  for (const [name, value] of parameters) if (name !== "data") setField(message, name.split("."), value);
  return message;
}

function decode(data: string): JsonObject {
  let message: Json;
  try {
    // A + that was not percent-encoded arrives as a space.
    message = parseSentJson(textOf(Buffer.from(data.replaceAll(" ", "+"), "base64")));
  } catch (error) {
    throw new BadRequest(`The parameter data is not JSON in base64: ${messageOf(error)}`);
  }
  if (!isObject(message)) throw new BadRequest("The parameter data must hold a JSON object.");
  return message;
}

function setField(message: JsonObject, path: string[], value: string): void {
  let parent = message;
  for (const [depth, key] of path.entries()) {
    const existing = field(parent, key);
    const child = depth === path.length - 1 ? value : isObject(existing) ? existing : {};
    // Assigning to the key __proto__ would change the object's prototype.
    Object.defineProperty(parent, key, {
      value: child,
      enumerable: true,
      writable: true,
      configurable: true,
    });
    if (isObject(child)) parent = child;
  }
}
