# frozen_string_literal: true

# Reports each test of RSpec and Minitest as a line of JSON. Ruby loads this before Bundler, so it uses no gem.
module Proofbox
  SELECT = '/proofbox/select'

  class << self
    # Only the outermost runner reports. A runner that a test starts is left alone.
    def begin_report
      return @pid == Process.pid if @file
      return false unless ENV['PROOFBOX_REPORT'] == 'wanted'

      ENV['PROOFBOX_REPORT'] = "/proofbox/out/#{Process.clock_gettime(Process::CLOCK_REALTIME, :nanosecond)}-#{Process.pid}.ruby"
      @file = File.open(ENV.fetch('PROOFBOX_REPORT'), 'ab').tap { |file| file.sync = true }
      @pid = Process.pid
      true
    end

    def emit(event, **fields)
      pairs = fields.merge(event: event).compact.map { |key, value| "#{json(key)}:#{json(value)}" }
      @file.write("{#{pairs.join(',')}}\n") if @pid == Process.pid
    end

    def json(value)
      return value.to_s if value.is_a?(Numeric)

      text = value.to_s.dup.force_encoding('UTF-8').scrub
      "\"#{text.gsub(/["\\\x00-\x1f]/) { |character| format('\\u%04x', character.ord) }}\""
    end

    def failure(error)
      return {} unless error

      trace = Array(error.backtrace).map { |line| File.expand_path(line) }
      { message: "#{error.class}: #{error.message}", stack: trace.join("\n") }
    end

    def selection(name)
      File.read("#{SELECT}/#{name}", encoding: 'UTF-8') if @file && File.exist?("#{SELECT}/#{name}")
    end

    def selected?(id)
      @ids = selection('ids')&.split("\n")&.to_h { |one| [one, true] } unless defined?(@ids)
      @ids.nil? || @ids.key?(id.tr("\n", ' '))
    end

    # The block holds an assertion that is false.
    def finish(error)
      begin
        yield
        emit('canary-passed')
      rescue error, StandardError
        nil
      end
      emit('end')
    end

    # A description that RSpec makes from a matcher is known only after the run, so a number stands for it.
    def example_id(example)
      example.metadata[:proofbox_id] ||= begin
        group = example.example_group
        own = example.metadata[:description].to_s.empty? ? "example #{group.examples.index(example).to_i + 1}" : example.description
        [example_file(example), *group.parent_groups.reverse.map(&:description), own].join(' > ').tr("\n", ' ')
      end
    end

    def example_file(example)
      example.metadata[:rerun_file_path].delete_prefix('./')
    end
  end

  # Prepended to RSpec::Core::Runner.
  module RSpecRunner
    def configure(*)
      super
      return unless Proofbox.begin_report

      RSpec.configuration.force(fail_fast: false)
      seed = Proofbox.selection('seed')
      RSpec.configuration.force(order: "rand:#{seed}") if seed
    end
  end

  # Prepended to RSpec::Core::FilterManager.
  module RSpecFilter
    def prune(examples)
      super.select { |example| Proofbox.selected?(Proofbox.example_id(example)) }
    end
  end

  # Prepended to RSpec::Core::Reporter.
  module RSpecReporter
    def example_started(example)
      Proofbox.emit('begin', id: Proofbox.example_id(example), file: Proofbox.example_file(example))
      super
    end

    { example_passed: 'passed', example_failed: 'failed', example_pending: 'skipped' }.each do |name, outcome|
      define_method(name) do |example|
        result = example.execution_result
        Proofbox.emit('result', id: Proofbox.example_id(example), file: Proofbox.example_file(example), outcome: outcome,
                                seconds: result.run_time, **Proofbox.failure(result.exception || result.pending_exception))
        super(example)
      end
    end

    def notify_non_example_exception(error, context)
      file = context[%r{while loading (?:\./)?(\S+\.rb)}, 1]
      Proofbox.begin_report
      Proofbox.emit('result', id: file || context, file: file, unit: 'group', outcome: 'failed', **Proofbox.failure(error))
      super
    end

    def finish
      super
      return if $! || RSpec.world.wants_to_quit && !RSpec.world.non_example_failure
      return Proofbox.emit('end') unless defined?(RSpec::Expectations::ExpectationNotMetError)

      Proofbox.finish(RSpec::Expectations::ExpectationNotMetError) do
        Object.new.extend(RSpec::Matchers).instance_eval { expect(1).to eq(2) }
      end
    end
  end

  # Prepended to Minitest::Test's singleton class.
  module MinitestFilter
    def runnable_methods
      super.select { |method| Proofbox.selected?(Proofbox.minitest_id(name, method)) }
    end
  end

  # Prepended to Minitest's singleton class.
  module MinitestRunner
    def run(arguments = [])
      return super unless Minitest::Runnable.runnables.any? { |one| one.instance_methods.grep(/^test_/).any? } && Proofbox.begin_report

      # Both sides get the same order.
      ENV['SEED'] = Proofbox.selection('seed') || ENV.fetch('SEED', '1')
      Minitest::Test.singleton_class.prepend(MinitestFilter)
      Minitest::CompositeReporter.prepend(MinitestReporter)
      super.tap { Proofbox.finish(Minitest::Assertion) { Minitest::Test.new('canary').assert_equal(1, 2) } }
    end
  end

  # Prepended to Minitest::CompositeReporter.
  module MinitestReporter
    def prerecord(test_class, method)
      Proofbox.emit('begin', id: Proofbox.minitest_id(test_class.name, method))
      super
    end

    def record(result)
      outcome = result.passed? ? 'passed' : 'failed'
      error = result.failure.respond_to?(:error) ? result.failure.error : result.failure
      Proofbox.emit('result', id: Proofbox.minitest_id(result.klass, result.name), file: result.source_location&.first,
                              outcome: result.skipped? ? 'skipped' : outcome, seconds: result.time,
                              **Proofbox.failure(result.skipped? ? nil : error))
      super
    end
  end

  # A spec's methods are numbered in the order of the file, which an added test would shift.
  def self.minitest_id(class_name, method)
    "#{class_name}##{method.to_s.sub(/\Atest_\d{4}_/, '')}".tr("\n", ' ')
  end

  HOOKS = {
    'RSpec::Core::Runner' => ->(target) { target.prepend(RSpecRunner) },
    'RSpec::Core::FilterManager' => ->(target) { target.prepend(RSpecFilter) },
    'RSpec::Core::Reporter' => ->(target) { target.prepend(RSpecReporter) },
    'Minitest::CompositeReporter' => ->(_) { Minitest.singleton_class.prepend(MinitestRunner) }
  }.freeze

  name_of = Module.instance_method(:name)
  if ENV['PROOFBOX_REPORT'] == 'wanted'
    TracePoint.new(:end) { |point| HOOKS[name_of.bind(point.self).call]&.call(point.self) }.enable
  end
end
