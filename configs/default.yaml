# Every setting, with its default. A file given by --config overrides this one, and a flag
# overrides both. Relative paths start at the file that names them.

# --- Which tasks ---
puzzles: null            # a folder of task folders; null is the bundled puzzles
task: []                 # names to run, suitable or not
tasks_from: null         # a file of names, one a line
family: []               # only these families
difficulty: []           # only these difficulties
images: null             # true: only puzzles with images; false: only those without
include_unsuitable: false
sample: null             # a random choice of this many, by `seed`
smoke: false             # one small task, one run per arm
seed: 0

# --- The arm: model, prompt and agent. An entry of `arms` may override any of these. ---
model: null              # any LiteLLM name, or local/<hub name, folder or GGUF file>
api_base: null           # the URL of an OpenAI-compatible server
api_key_env: null        # the variable that holds the key; null is the provider's usual one
temperature: null        # null is the provider's default
max_tokens: null
model_options: {}        # further LiteLLM arguments, such as reasoning_effort
prices: null             # {input: 3.0, output: 15.0}, dollars per million tokens
vision: null             # can the model see images? null asks LiteLLM
prompt: prompts/baseline.md  # for repositories repository.md, for checked tasks task.md
actions: auto            # tools, text (a fenced bash block) or python (a fenced Python block)
timeout: 1800            # seconds per rollout
command_timeout: 300     # seconds per command
step_limit: 100          # model replies per rollout; 0 is no limit
rollout_cost_limit: null # dollars per rollout
env: {}                  # environment variables in the sandbox
files: {}                # {path in the workspace: file or folder to copy there}
agent: mini-swe-agent    # or claude-code, or command
agent_command: null      # for `command`: the shell command, which gets the prompt on stdin
agent_path: null         # a command-line agent's program or folder, shown in /opt/agent
journal: null            # the file or folder in the workspace where the agent should keep a journal
jarvis: false            # seed the workspace from `jarvis_checkout`
jarvis_checkout: null    # a checkout of epicrunze/JaRVIS
arms: []                 # several arms: [{name: terse, prompt: terse.md}, ...]
condition: []            # arms to run: names from `arms` or conditions/, or YAML files

# --- The job ---
runs: 1                  # rollouts per task and arm
parallel: 1              # rollouts at once
max_cost: null           # dollars for the whole job, across resumes
ray: null                # the address of a Ray cluster to hold the sandboxes
request_timeout: 600     # seconds before a silent model call is tried again
retries: 8               # further tries of a failing model call

# --- The sandbox ---
sandbox: auto            # docker or namespace
image: null              # a Docker image of your own; null builds run_eval/Dockerfile
cpus: 2
memory_mb: 4096
pids: 512
disk_mb: 1024            # for each of /workspace and /tmp

# --- Grading repository tasks ---
grading_image: ghcr.io/multimodal-art-projection/nl2repobench/{name}:1.0
grading_network: false   # true lets the test commands, and so the agent's code, use the network
grading_timeout: 1800    # seconds per test command
test_timeout: 120        # seconds per test

# --- optimize ---
strategy: racing         # or stock, or optuna
max_rollouts: 200        # the search's ceiling; the final test is extra
test_runs: 3             # rollouts per test task, for each of the two prompts
test_fraction: 0.4
train: null              # files of names, in place of a random split
test: null
split_by_family: false   # keep each family wholly on one side of the split
reflection_model: null   # null is the agent's model
reflection_api_base: null
reflection_api_key_env: null
reflection_prices: null
reflection_style: auto   # rewrite (the whole prompt) or rule (add one; auto's choice for local/)
max_prompt_chars: 6000
loop: null               # a loopfile, whose role prompts are evolved in place of `prompt`
tune: {}                 # for optuna: {temperature: [0, 0.7], step_limit: [30, 100]}

# --- The optional model judge. Its marks never enter a pass rate. ---
judge: false
judge_model: null        # null is the agent's model
judge_api_base: null
judge_api_key_env: null
judge_prices: null
