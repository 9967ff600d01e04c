# frozen_string_literal: true

# Publishes this process's GC.stat for metricd's runtime-vm agent. Load it with RUBYOPT=-r/path/to/metricd_probe.rb.
#
# It has no thread, signal handler or open file, since each of those can change how a program behaves. Instead a
# finalizer runs after each collection, writes a small file, and arms the next one. Nothing here may raise or print.
#
#   METRICD_RUBY_DIRECTORY    where to publish, if not in /dev/shm
#   METRICD_RUBY_OBJECTS=1    also count objects by type, which walks the heap
#   METRICD_RUBY_EXPRESSIONS  also evaluate the NAME.rb files of this folder
#   METRICD_RUBY_INTERVAL     also publish every so many seconds, from a thread
#   METRICD_RUBY_KEEP=1       publish once more at exit, and leave the file for its reader to remove
module MetricdProbe
  BURST = 200        # files in a row, for a program that collects all the time,
  PER_SECOND = 10.0  # and then so many
  WALK_SHARE = 0.01  # of the time, at most, goes to counting objects, and as much to expressions
  TYPES = %w[OBJECT CLASS MODULE FLOAT STRING REGEXP ARRAY HASH STRUCT BIGNUM FILE DATA MATCH COMPLEX RATIONAL SYMBOL
             IMEMO ICLASS ZOMBIE MOVED].to_h { |type| [:"T_#{type}", 0] }.freeze # or Ruby leaves the zeros out

  # Forked workers announce themselves at once. Before Ruby 3.1 they do so at their first collection.
  module Forks
    def _fork
      pid = super
      MetricdProbe.publish if pid.zero?
      pid
    end

    def daemon(*)
      super.tap { MetricdProbe.publish }
    end
  end

  class << self
    def start
      return if defined?(@base)

      @base = File.expand_path(ENV.fetch("METRICD_RUBY_DIRECTORY", "/dev/shm"))
      @count_objects = ENV["METRICD_RUBY_OBJECTS"] == "1"
      @interval = ENV["METRICD_RUBY_INTERVAL"].to_f
      @keep = ENV["METRICD_RUBY_KEEP"] == "1"
      @expressions = ENV["METRICD_RUBY_EXPRESSIONS"]
      load "#{__dir__}/metricd_expressions.rb" if @expressions && !defined?(MetricdExpressions)
      @pid = @path = @busy = @stopped = @thread = nil
      @finalizer = proc { collected }
      Process.singleton_class.prepend(Forks) if Process.respond_to?(:_fork)
      at_exit { stop }
      publish
      arm
    rescue StandardError, LoadError
      nil
    end

    def publish
      return if (@busy && @pid == Process.pid) || @stopped

      before = allocated
      begin
        @busy = true
        adopt(before) unless @pid == Process.pid && @uid == Process.euid
        write(report(before)) if allowed?
      ensure
        discount(allocated - before)
        @busy = false
      end
    rescue StandardError
      nil
    end

    private

    def now
      Process.clock_gettime(Process::CLOCK_MONOTONIC, :nanosecond)
    end

    def allocated
      GC.stat(:total_allocated_objects)
    end

    # Our objects are not the program's. But other threads run while we write, so beside them we go by the usual cost.
    def discount(objects)
      before = allocated
      @usual = objects if Thread.list.size == 1
      @not_own += [objects, @usual].min + allocated - before
    end

    def arm
      before = allocated
      ObjectSpace.define_finalizer(Object.new, @finalizer)
      @not_own += allocated - before unless @busy
      nil
    end

    # As Ruby exits it runs finalizers until none is left, so by then this one must not arm another.
    def collected
      return if @stopped

      arm
      publish
    rescue StandardError
      nil
    end

    def stop
      if @keep
        @thread&.kill&.join # or it might finish an older report after the last
        @credit = @walk_at = @evaluate_at = 1
        @busy = false
        publish
      end
      @stopped = true
      File.unlink(@path) if @pid == Process.pid && !@keep
    rescue StandardError
      nil
    end

    # This is a new process, or has become another user.
    def adopt(objects)
      forked = @pid != Process.pid
      begin_counting(objects) if forked
      @pid = Process.pid
      @uid = Process.euid
      @folder = "#{@base}/metricd-ruby-#{@uid}"
      @path = "#{@folder}/#{@pid}"
      @credit = BURST
      @credit_at = @walk_at = @evaluate_at = now
      @objects = @results = ""
      @start = File.binread("/proc/self/stat").rpartition(")").last.split[19]
      keep_time if forked && @interval.positive?
      sweep if !@keep && folder_is_ours?
    end

    def begin_counting(objects)
      @not_own = objects
      @usual = 0
      @first = GC.stat
    end

    def keep_time
      @thread = Thread.new do
        loop do
          sleep @interval
          publish
        end
      end
      @thread.name = "metricd_probe"
    end

    def folder_is_ours?
      unless File.directory?(@folder)
        Dir.mkdir(@folder)
        File.chmod(0o755, @folder)
      end
      status = File.lstat(@folder)
      status.directory? && status.uid == @uid && (status.mode & 0o022).zero?
    end

    # Processes that were killed leave their files behind.
    def sweep
      Dir.each_child(@folder) do |name|
        File.unlink("#{@folder}/#{name}") if name.match?(/\A\d+(\.new)?\z/) && !File.exist?("/proc/#{name.to_i}")
      rescue SystemCallError
        next
      end
    end

    def allowed?
      time = now
      @credit = [@credit + (time - @credit_at) * PER_SECOND / 1e9, BURST].min
      @credit_at = time
      @credit >= 1 && (@credit -= 1)
    end

    def report(objects)
      stat = GC.stat
      own = { "own.count" => stat[:count] - @first[:count], "own.objects" => objects - @not_own }
      own["own.time"] = stat[:time] - @first[:time] if stat[:time]
      count_objects if @count_objects && now >= @walk_at
      evaluate if @expressions && now >= @evaluate_at
      program = $PROGRAM_NAME.b[/\S+/] || "ruby"
      "start #{@start}\nsampled #{now}\nversion #{RUBY_VERSION}\nprogram #{program}\n" \
        "#{lines(stat)}#{lines(own)}#{@objects}#{@results}"
    end

    def evaluate
      began = now
      first = @results.empty? # which compiles them too, and comes before the program has defined anything
      @results = MetricdExpressions.report(@expressions)
      @evaluate_at = began + (now - began) / WALK_SHARE unless first
    end

    def count_objects
      began = now
      @objects = "objects_sampled #{began}\n#{lines(ObjectSpace.count_objects(TYPES.dup))}"
      @walk_at = began + (now - began) / WALK_SHARE
    end

    def lines(figures)
      figures.each_with_object(+"") { |(key, value), text| text << "#{key} #{value}\n" }
    end

    def write(text)
      return unless folder_is_ours?

      File.open("#{@path}.new", File::WRONLY | File::CREAT | File::TRUNC | File::NOFOLLOW, binmode: true) do |file|
        file.chmod(0o644)
        file.syswrite(text)
      end
      File.rename("#{@path}.new", @path)
    end
  end

  start
end
