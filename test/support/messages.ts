/** A user id, or any of a message's fields. */
type Sender = string | object;

const fieldsOf = (sender: Sender) => (typeof sender === "string" ? { userId: sender } : sender);

export const track = (sender: Sender, event: string, properties = {}) => ({
  ...{ type: "track", event, properties },
  ...fieldsOf(sender),
});

export const page = (sender: Sender, properties = {}) => ({ type: "page", properties, ...fieldsOf(sender) });

export const identify = (sender: Sender, traits = {}) => ({ type: "identify", traits, ...fieldsOf(sender) });

export const login = (userId: string, anonymousId: string) => identify({ userId, anonymousId });
