# Every setting, with its default. A file given by --config overrides this one, and a flag
# overrides both. Relative paths start at the file that names them.
# `make reference` writes this file from the code.

# --- Which tasks. ---

# A folder of tasks, a table's file, or a plug-in as module:Class. Unset: the bundled ones.
puzzles: null
# A table's columns, where their names are unusual.
columns: null
# How to grade a table or puzzles. Unset: by the final answer, the choice or the fields.
scorer: null
# For --scorer judge: what to grade by.
rubric: null
# Only this task; repeat for more.
task: []
# Only the tasks named in this file, one a line.
tasks_from: null
# Only this family; repeat for more.
family: []
# Only this difficulty; repeat for more.
difficulty: []
# Only puzzles with, or without, images.
images: null
# Ignore llm_suitability.json.
include_unsuitable: false
# A random choice of this many tasks.
sample: null
# One small task, one run per arm.
smoke: false
# Seeds the sample, the split and the search.
seed: 0
# Give a Harbor task's agent and verifier the network that it asks for.
allow_network: false
# Give Harbor tasks this variable of yours if they ask; repeat for more.
allow_env: []
# Which of a Harbor verifier's rewards is the score. Unset: `reward`.
reward: null
# While a Harbor verifier runs, pause the agent's processes, but for servers.
pause_background: true

# --- The arm: a model, an agent and a prompt. An entry of `arms` may override any of these. ---

# A LiteLLM model, or local/<hub name, folder or GGUF file>.
model: null
# The address of an OpenAI-compatible server.
api_base: null
# The variable that holds the API key. Unset: the provider's usual one.
api_key_env: null
# Unset: the provider's default.
temperature: null
# The longest reply. Unset: the provider's default.
max_tokens: null
# Further LiteLLM arguments, such as reasoning_effort or extra_headers.
model_options: {}
# Dollars per million tokens, such as {input: 3.0, output: 15.0, cache_read: 0.3}.
prices: null
# Whether the model sees images. Unset: ask LiteLLM.
vision: null
# The task prompt: a file, or in Python its text. Each kind of task has its default.
prompt: prompts/baseline.md
# The agent.
agent: mini-swe-agent
# Your own function or dspy.Module, as the agent. It runs on this machine, unsandboxed.
program: null
# The texts that `program` gets, by name. In Python, a Path stands for a file's text.
texts: {}
# How the model asks for a command: a tool call, a bash block or a Python block.
actions: auto
# The limit for one rollout.
timeout: 1800
# The limit for one command.
command_timeout: 300
# Model replies in one rollout; 0 is no limit.
step_limit: 100
# The spend at which one rollout ends.
rollout_cost_limit: null
# Environment variables in the sandbox.
env: {}
# Files for the agent: {path in the workspace: file or folder to copy there}.
files: {}
# A file or folder for the agent to follow, such as AGENTS.md; repeat for more.
instructions: []
# For --agent command: the shell command, which gets the prompt on stdin.
agent_command: null
# A command-line agent's program, or the folder that it is installed in.
agent_path: null
# The file or folder in the workspace where the agent should keep a journal.
journal: null
# Copy JaRVIS's files from `jarvis_checkout` to the workspace.
jarvis: false
# A checkout of epicrunze/JaRVIS, for --condition jarvis-prompted.
jarvis_checkout: null

# --- Several arms. ---

# Each has a name and its own settings: [{name: terse, prompt: terse.md}, ...].
arms: []
# An arm to run: one of `arms`, baseline, journaling or a YAML file; repeat for more.
condition: []

# --- The job. ---

# Rollouts per task and arm.
runs: 1
# Rollouts at once.
parallel: 1
# A cap on the whole job, across resumes.
max_cost: null
# Seconds of silence after which a model call is tried again.
request_timeout: 600
# Further tries of a failing model call.
retries: 8

# --- The sandbox, in which an agent's commands run. ---

# Where commands run.
sandbox: auto
# A Docker image of your own. Unset: build run_eval/Dockerfile.
image: null
# Put the sandboxes on this Ray cluster.
ray: null
# Processors for each sandbox.
cpus: 2
# Memory for each sandbox.
memory_mb: 4096
# Processes in each sandbox.
pids: 512
# The size of each of /workspace and /tmp.
disk_mb: 1024

# --- Grading by hidden tests, or by a scorer of your own. ---

# The image that holds a repository's tests, if its folder does not.
grading_image: ghcr.io/multimodal-art-projection/nl2repobench/{name}:1.0
# Let a task's tests, and so the agent's code, use the network.
grading_network: false
# Seconds for each test command.
grading_timeout: 1800
# Seconds for each test.
test_timeout: 120
# Seconds for one call of your own scorer. Unset: `timeout`.
scorer_timeout: null

# --- The search of `optimize`. ---

# How to search.
strategy: gepa
# The search's limit; the test is extra.
max_rollouts: 200
# Go on from this earlier result: its winner, its split and its rollouts.
from_result: null
# Learn from the past trajectories in this file or folder; repeat for more.
traces: []
# Evolve this file or folder, such as AGENTS.md, in place of `prompt`; repeat for more.
evolve: []
# Evolve the role prompts of this loopfile, in place of `prompt`.
loop: null
# With `rewrite`, reflection reads trajectories. With `rule`, it adds one rule at a time. `auto` is `rule` for local/ models, except with --strategy stock.
reflection_style: auto
# The longest that the winner may be, all its texts together; a longer baseline is shortened. Unset, a search may add 40,000 characters, or 8,000 for a local/ model.
max_prompt_chars: null
# The most training rows that a search may quote as examples.
examples: 20
# For optuna: values to try, such as {temperature: [0, 0.7], step_limit: [30, 100]}.
tune: {}

# --- The held-out test of `optimize`. ---

# Rollouts per test task and prompt. Unset, 100 or more rows of a table get one.
test_runs: 3
# The share of the tasks to hold out. Unset, a table holds out 500 rows at most.
test_fraction: 0.4
# Names of the training tasks, in place of a random split.
train: null
# Names of the test tasks, in place of a random split.
test: null
# Keep each family on one side of the split.
split_by_family: false
# Hold out the latest tasks, not random ones.
split_by_date: false

# --- The reflection model, which reads failed rollouts and proposes changes to the prompt. ---

# The model that proposes prompts. Unset: --model.
reflection_model: null
# The address of the reflection model's server.
reflection_api_base: null
# The variable that holds its API key.
reflection_api_key_env: null
# That model's prices, written as `prices` is.
reflection_prices: null

# --- The optional model judge. Its marks enter a pass rate only with `--scorer judge`. ---

# Have a model judge the work too.
judge: false
# The judge. Unset: --model.
judge_model: null
# The address of the judge model's server.
judge_api_base: null
# The variable that holds its API key.
judge_api_key_env: null
# That model's prices, written as `prices` is.
judge_prices: null
