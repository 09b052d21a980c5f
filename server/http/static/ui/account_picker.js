import { get } from "../api.js";
import { Select } from "./controls.js";
import { useLoad } from "./hooks.js";
import { html } from "./preact.js";

/** Its value is the API's `Account`, or null, for which it shows `none`. */
export function AccountPicker({ value, onValue, none, ...rest }) {
  const { data, error } = useLoad((signal) => Promise.all([get("/users", signal), get("/roles", signal)]));
  const [users, roles] = data ?? [[], []];
  const option = (type, name) => [JSON.stringify({ type, name }), name];
  const options = [
    ["null", none],
    ["Users", users.map((user) => option("user", user.user_name))],
    ["Roles", roles.map((role) => option("role", role.role_name))],
  ];
  return html`<${Select} options=${options} help=${error?.message} value=${JSON.stringify(value)}
    onValue=${(text) => onValue(JSON.parse(text))} ...${rest} />`;
}
