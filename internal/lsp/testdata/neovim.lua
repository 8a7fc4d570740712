-- Edits a chart's values without saving, and prints what the server makes of that.
local function await(what, condition)
  assert(vim.wait(60000, condition, 10), 'no ' .. what)
end

local function say(text)
  io.stdout:write(text, '\n')
end

vim.cmd('filetype on')
vim.cmd.edit('chart/values.yaml')
await('client', function() return #vim.lsp.get_clients({ bufnr = 0, name = 'kcheck' }) == 1 end)
local client = vim.lsp.get_clients({ bufnr = 0 })[1]

vim.api.nvim_buf_set_lines(0, 4, 5, true, { 'policy: always' })
await('diagnostic', function() return #vim.diagnostic.get(0) == 1 end)
local found = vim.diagnostic.get(0)[1]
say(('%s %d:%d-%d'):format(found.code, found.lnum + 1, found.col, found.end_col))

vim.api.nvim_win_set_cursor(0, { 5, 9 })
vim.lsp.buf.code_action({ apply = true })
await('fix', function() return #vim.diagnostic.get(0) == 0 end)
say(vim.fn.getline(5))

vim.api.nvim_win_set_cursor(0, { 4, 9 })
local function ask(method)
  return client:request_sync(method, vim.lsp.util.make_position_params(0, client.offset_encoding), 60000, 0).result
end
say(ask('textDocument/hover').contents.value:match('User: .*'))
say(ask('textDocument/completion').items[1].detail)

client:stop()
await('exit', function() return client:is_stopped() end)
