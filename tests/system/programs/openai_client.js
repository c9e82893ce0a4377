// node openai_client.js URL PATH...: asks each for a completion, with the SDK's own retries on.
const { OpenAI } = require("openai");

async function main(base, ...paths) {
  for (const path of paths) {
    const client = new OpenAI({ baseURL: base + path, apiKey: "test" });
    try {
      const completion = await client.chat.completions.create({ model: "test", messages: [] });
      console.log(completion.id);
    } catch (error) {
      console.log(error.constructor.name);
    }
  }
}

main(...process.argv.slice(2));
