# Sidekiq. It takes the same roles and plan as `benchmarks.inside`, and writes the same tally.
STARTED = Process.clock_gettime(Process::CLOCK_MONOTONIC)
ROLE = ARGV.shift

require "json"
require "redis"
require "redis/connection/hiredis"
require "sidekiq"
require "sidekiq/cli" if ROLE == "serve"

PLAN = JSON.parse(ENV.fetch("BENCHMARK_PLAN"))
JOBS = PLAN["jobs"]
CALLERS = 100
EXTRA = PLAN["work"] == "text" ? ["0123456789" * 1024] : []
FINISHED = Queue.new

Redis.silence_deprecations = true
Redis.sadd_returns_boolean = false
Sidekiq.logger.level = Logger::FATAL
Sidekiq.options[:poll_interval_average] = 0.1
Sidekiq.redis = {url: PLAN["url"], size: [PLAN["concurrency"], CALLERS].max + 5}

def now = Process.clock_gettime(Process::CLOCK_MONOTONIC)

class Job
  include Sidekiq::Worker

  def perform(index, _data = nil)
    sleep PLAN["sleep"] if PLAN["work"] == "sleep"
    FINISHED << [index, now]
  end
end

# Ruby has no mmap, so a thread copies the marks to the tally.
def keep_tally
  stamps, counts = "\0".b * (8 * JOBS), "\0".b * JOBS
  File.open(PLAN["tally"], "r+b") do |file|
    loop do
      sleep 0.02
      FINISHED.size.times do
        index, stamp = FINISHED.pop
        stamps[8 * index, 8] = [stamp].pack("d")
        counts.setbyte(index, counts.getbyte(index) + 1)
      end
      file.pwrite(stamps + counts, 0)
    end
  end
end

def push_bulk(count)
  schedule = PLAN["delay"] > 0 ? {"at" => Time.now.to_f + PLAN["delay"]} : {}
  count.times.each_slice(1000) do |numbers|
    args = numbers.map { |index| [index, *EXTRA] }
    Sidekiq::Client.push_bulk("class" => Job, "args" => args, **schedule)
  end
  count
end

# The block sends jobs and returns how many.
def rate(callers)
  Array.new(callers) { Thread.new { Job.perform_async(0) } }.each(&:join)
  start = now
  sent = Array.new(callers) do
    Thread.new do
      count = 0
      count += yield while now < start + PLAN["seconds"]
      count
    end
  end.sum(&:value)
  {rate: sent / (now - start), jobs: callers + sent}
end

def trickle
  gaps = Random.new(0)
  Array.new(JOBS) do |index|
    sent = now
    Job.perform_async(index)
    sleep 0.01 while index == 0 && File.binread(PLAN["tally"], 1, 8 * JOBS) == "\0"
    sleep gaps.rand(0.002..0.006)
    sent
  end
end

def serve
  Thread.new { keep_tally }
  cli = Sidekiq::CLI.instance
  cli.parse(["-r", __FILE__, "-c", PLAN["concurrency"].to_s, "-e", "production"])
  cli.run(boot_app: false)
end

puts JSON.generate(
  case ROLE
  when "serve" then serve
  when "load" then now - STARTED
  when "fill" then push_bulk(JOBS)
  when "in_bulk" then rate(1) { push_bulk(JOBS) }
  when "one_at_a_time" then rate(1) { Job.perform_async(0) && 1 }
  when "concurrently" then rate(CALLERS) { Job.perform_async(0) && 1 }
  when "trickle" then trickle
  else abort "unknown role #{ROLE}"
  end
)
